#include <nlohmann/json.hpp>

#include <flowrun/artifacts/artifact.hpp>
#include <flowrun/artifacts/document.hpp>
#include <flowrun/support/error.hpp>

#include "cbor.hpp"

namespace flowrun {
namespace {

constexpr char inline_marker = 'i';
constexpr char stored_marker = 's';
/// Well above what a store inlines. It bounds how deep handles can lie inside each other.
constexpr std::size_t largest_handle = 4096;

}  // namespace

std::string Envelope::encode() const {
  Document fields{{"type", type}, {"format", format}, {"preview", preview}};
  for (const Digest& reference : references) {
    fields["references"].push_back(binary_node(reference.bytes()));
  }
  if (!file_name.empty()) fields["file_name"] = file_name;
  if (executable) fields["executable"] = true;
  if (!library.empty()) fields["library"] = library;
  if (!head.empty()) fields["head"] = head;
  if (blob) {
    fields["blob"] = binary_node(blob->bytes());
    fields["size"] = size;
  } else {
    fields["data"] = binary_node(data);
  }
  return to_cbor(fields);
}

Envelope Envelope::decode(std::string_view bytes) try {
  const Document fields = from_cbor(bytes);
  Envelope envelope{.type = fields.at("type"),
                    .format = fields.at("format"),
                    .preview = fields.at("preview"),
                    .file_name = fields.value("file_name", ""),
                    .executable = fields.value("executable", false),
                    .library = fields.value("library", ""),
                    .head = fields.value("head", "")};
  for (const Document& reference : fields.value("references", Document::array())) {
    envelope.references.push_back(Digest::from_bytes(bytes_of(reference)));
  }
  if (fields.contains("blob")) {
    envelope.blob = Digest::from_bytes(bytes_of(fields.at("blob")));
    if (!fields.at("size").is_number_unsigned())
      throw Error("an artifact's envelope is damaged: it has no size");
    envelope.size = fields.at("size");
  } else {
    envelope.data = bytes_of(fields.at("data"));
    envelope.size = envelope.data.size();
  }
  return envelope;
} catch (const Document::exception& error) {
  throw Error(std::string("an artifact's envelope is damaged: ") + error.what());
}

Artifact Artifact::stored(const Digest& digest) {
  Artifact artifact;
  artifact.digest_ = digest;
  return artifact;
}

Artifact Artifact::inlined(std::string encoded_envelope) {
  Artifact artifact = stored(Digest::of(encoded_envelope));
  artifact.envelope_ = std::make_shared<const std::string>(std::move(encoded_envelope));
  return artifact;
}

std::string Artifact::encode() const {
  return envelope_ ? inline_marker + *envelope_ : stored_marker + std::string(digest_.bytes());
}

Artifact Artifact::decode(std::string_view bytes) {
  if (bytes.starts_with(inline_marker) && bytes.size() <= largest_handle)
    return inlined(std::string(bytes.substr(1)));
  if (bytes.starts_with(stored_marker)) return stored(Digest::from_bytes(bytes.substr(1)));
  throw Error("an artifact's handle is damaged");
}

}  // namespace flowrun
