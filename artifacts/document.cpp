#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include <fmt/format.h>

#include <flowrun/artifacts/cursors.hpp>
#include <flowrun/artifacts/document.hpp>
#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/limits.hpp>
#include <flowrun/support/user.hpp>

#include "cbor.hpp"

namespace flowrun {
namespace {

constexpr std::size_t largest_embedded_element = std::size_t{64} << 10;

template <class Number>
Document number_at(std::string_view bytes, std::size_t index) {
  Number number{};
  std::memcpy(&number, &bytes[index * sizeof number], sizeof number);
  return number;
}

struct Packing {
  std::uint64_t tag;
  std::size_t width;
  Document (*element)(std::string_view, std::size_t);
};

template <class... Numbers>
constexpr std::array packings_of{
    Packing{packing_of<Numbers>, sizeof(Numbers), number_at<Numbers>}...};

const Packing& packing_in(const Document& node) {
  const auto& packings =
      packings_of<float, double, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                  std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>;
  const auto* found = std::ranges::find(packings, node.get_binary().subtype(), &Packing::tag);
  if (found == packings.end() || node.get_binary().size() % found->width != 0)
    throw Error("a stored value holds bytes of an unknown kind");
  return *found;
}

void collect_references(const Document& node, std::vector<Digest>& references) {
  if (const auto artifact = artifact_in(node); artifact && !artifact->inline_envelope()) {
    references.push_back(artifact->digest());
  } else if (node.is_structured()) {
    for (const Document& child : node) collect_references(child, references);
  }
}

std::size_t rough_size(const Document& node) {
  if (node.is_binary()) return node.get_binary().size();
  if (node.is_string()) return node.get_ref<const std::string&>().size();
  std::size_t size = 8;
  if (node.is_structured()) {
    for (const Document& child : node) size += rough_size(child);
  }
  return size;
}

std::string_view tag_by_content(const Document& node) {
  if (node.is_boolean()) return "bool";
  if (node.is_number()) return node.is_number_float() ? "f64" : "i64";
  if (node.is_string()) return "string";
  return node.is_array() || node.is_binary() ? "list<any>" : any_type;
}

}  // namespace

std::string to_cbor(const Document& document) {
  std::string bytes;
  Document::to_cbor(document, bytes);
  check_cbor_outline(bytes);  // What could not be read back is not stored.
  return bytes;
}

Document from_cbor(std::string_view bytes) try {
  check_cbor_outline(bytes);
  return Document::from_cbor(bytes, true, true, Document::cbor_tag_handler_t::store);
} catch (const Document::exception& error) {
  throw Error(std::string("a stored value is damaged: ") + error.what());
}

Document packed_node(std::uint64_t packing, std::string_view bytes) {
  return binary_node(bytes, packing);
}

std::size_t packed_size(const Document& node) {
  return node.get_binary().size() / packing_in(node).width;
}

Document unpack(const Document& node, std::size_t at_most) {
  const Packing& packing = packing_in(node);
  const std::size_t count = std::min(at_most, packed_size(node));
  Document list = Document::array();
  for (std::size_t i = 0; i < count; ++i) list.push_back(packing.element(bytes_of(node), i));
  return list;
}

Document artifact_node(const Artifact& artifact) {
  return binary_node(artifact.encode(), artifact_tag);
}

std::optional<Artifact> artifact_in(const Document& node) {
  if (!node.is_binary() || node.get_binary().subtype() != artifact_tag) return std::nullopt;
  return Artifact::decode(bytes_of(node));
}

Artifact save_document(ArtifactStore& store, Document document, std::string type,
                       std::optional<std::string> preview) {
  if (const auto artifact = artifact_in(document);
      artifact && (type == any_type || store.envelope(*artifact).type == type)) {
    return *artifact;
  }
  if (type == any_type) type = tag_by_content(document);
  Envelope envelope{.type = std::move(type),
                    .format = std::string(formats::value),
                    .preview = preview ? std::move(*preview) : preview_of(store, document)};
  if (const auto element = element_type(envelope.type); element && document.is_array()) {
    for (Document& node : document) {
      if (rough_size(node) <= largest_embedded_element) continue;
      node = artifact_node(save_document(store, std::move(node), *element));
    }
  }
  collect_references(document, envelope.references);
  return store.put(std::move(envelope), to_cbor(document));
}

std::vector<Artifact> split_list(ArtifactStore& store, const Artifact& list) {
  const std::string type = store.envelope(list).type;
  const auto element = element_type(type);
  if (!element) throw Error(fmt::format("an artifact of type {} is not a list", type));
  Document nodes = load_document(store, list);
  if (nodes.is_binary()) nodes = unpack(nodes);
  std::vector<Artifact> elements;
  elements.reserve(nodes.size());
  store.in_batches([&](ArtifactStore& batch) {
    for (Document& node : nodes) {
      throw_if_interrupted();
      elements.push_back(save_document(batch, std::move(node), *element));
    }
  });
  return elements;
}

Artifact gather_list(ArtifactStore& store, std::span<const Artifact> elements, std::string type) {
  Document nodes = Document::array();
  for (const Artifact& element : elements) nodes.push_back(artifact_node(element));
  if (element_type(type) == any_type && !elements.empty()) {
    const std::string first = store.envelope(elements[0]).type;
    const auto is_alike = [&](const Artifact& each) { return store.envelope(each).type == first; };
    if (std::ranges::all_of(elements, is_alike)) type = "list<" + first + ">";
  }
  return save_document(store, std::move(nodes), std::move(type));
}

std::optional<std::string> element_type(std::string_view list_type) {
  constexpr std::string_view opening = "list<";
  if (!list_type.starts_with(opening)) return std::nullopt;
  return std::string(list_type.substr(opening.size(), list_type.size() - opening.size() - 1));
}

}  // namespace flowrun
