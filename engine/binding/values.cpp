#include <bit>
#include <mutex>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/formats/safetensors.hpp>
#include <flowrun/report.hpp>
#include <flowrun/support/text.hpp>

#include "binding.hpp"

namespace flowrun::binding {
namespace {

ArtifactStore* current_store = nullptr;

/// The stores that a script reads from, by the encoded `BlobLocation`. Each is known by its
/// address.
ArtifactStore& open_store(const BlobLocation& location, const std::string& scratch) {
  static std::map<std::string, ArtifactStore> stores;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return stores.try_emplace(encode(location), BlobStore(location), scratch).first->second;
}

ArtifactStore& store_in(Arguments given) {
  if (const auto address = given.value<std::uintptr_t>("store", 0))
    return *std::bit_cast<ArtifactStore*>(address);
  // While a flow is wired there is no task, and only what fits in its handle can be stored.
  static ArtifactStore nowhere(BlobStore("/dev/null"), "/dev/null");
  return current_store ? *current_store : nowhere;
}

Dtype dtype_called(const std::string& name) {
  for (auto number = std::uint8_t{}; number <= static_cast<std::uint8_t>(Dtype::complex64);
       ++number) {
    if (name_of(static_cast<Dtype>(number)) == name) return static_cast<Dtype>(number);
  }
  throw Error("safetensors cannot hold a tensor of type " + name);
}

Document save_tensors(Arguments given) {
  std::vector<NamedTensor> tensors;
  std::size_t values = 0;
  for (const Document& each : given.at("tensors")) {
    const TensorView view{dtype_called(each.at("dtype")), each.at("shape"),
                          memory_at(each.at("place"))};
    tensors.push_back({each.at("name"), view});
    values += view.bytes.size() / size_of(view.dtype);
  }
  const Envelope envelope{
      .type = given.at("type"),
      .format = std::string(formats::safetensors),
      .preview = given.at("type") == "tensor"
                     ? tensors.at(0).tensor.describe()
                     : counted(values, "value") + " in " + counted(tensors.size(), "tensor"),
      .library = given.at("library")};
  return artifact_node(store_in(given).put(
      envelope, [&](const ChunkHandler& out) { write_safetensors(tensors, out); }));
}

/// Gives C++'s own checks, bytes and preview to an item of the type that Python names.
template <class... Items>
Document save_report(Arguments given) {
  ArtifactStore& store = store_in(given);
  const std::string cbor = to_cbor(given.at("item"));
  const Reader item(cbor, &store);
  Artifact saved;
  const auto save_if_named = [&]<class Item>(std::type_identity<Item>) {
    if (given.at("type") == type_tag<Item>())
      saved = save_artifact(store, detail::read<Item>(item));
  };
  (save_if_named(std::type_identity<Items>()), ...);
  return artifact_node(saved);
}

/// A value comes as its `document`. Any other payload is in the file `blob`, or is `data`, which
/// lasts until the thread opens another artifact.
Document open_artifact(Arguments given) {
  ArtifactStore& store = store_in(given);
  thread_local Envelope envelope;
  envelope = store.envelope(artifact_from(given.at("artifact")));
  Document opened{{"type", envelope.type},
                  {"format", envelope.format},
                  {"library", envelope.library},
                  {"name", envelope.file_name}};
  if (envelope.type == Codec<File>::type()) return opened;
  if (envelope.format == formats::value) {
    opened["document"] = from_cbor(store.payload(envelope).bytes);
    return opened;
  }
  std::optional<MappedFile> file;
  if (envelope.blob) {
    const fs::path blob = store.blobs().fetch(*envelope.blob);
    opened["blob"] = blob;
    file.emplace(blob);
  } else {
    opened["data"] = {std::bit_cast<std::uintptr_t>(envelope.data.data()), envelope.data.size()};
  }
  if (envelope.format != formats::safetensors) return opened;
  const std::string_view bytes = file ? file->bytes() : envelope.data;
  for (const auto& [name, view] : read_safetensors(bytes, "an artifact of type " + envelope.type)) {
    opened["tensors"].push_back({{"name", name},
                                 {"dtype", name_of(view.dtype)},
                                 {"shape", view.shape},
                                 {"start", view.bytes.data() - bytes.data()},
                                 {"size", view.bytes.size()}});
  }
  return opened;
}

}  // namespace

void set_current_store(ArtifactStore& store) { current_store = &store; }

Operations value_operations() {
  return {
      {"save_document",
       [](Arguments given) {
         const Document& preview = given.at("preview");
         return artifact_node(save_document(
             store_in(given), given.at("document"), given.at("type"),
             preview.is_null() ? std::nullopt
                               : std::optional(one_line(preview.get<std::string>(), 80))));
       }},
      {"save_bytes",
       [](Arguments given) {
         const Envelope envelope{.type = given.at("type"),
                                 .format = given.at("format"),
                                 .preview = one_line(given.at("preview").get<std::string>(), 80),
                                 .library = given.at("library"),
                                 .head = given.value("head", "")};
         return artifact_node(store_in(given).put(envelope, memory_at(given.at("place"))));
       }},
      {"save_tensors", save_tensors},
      {"save_report", save_report<report::Markdown, report::Table, report::Image, report::Bitmap,
                                  report::Chart, report::BarChart, report::ConfusionMatrix>},
      {"save_path",
       [](Arguments given) {
         const fs::path path = given.at("path");
         return artifact_node(given.at("type") == Codec<File>::type()
                                  ? save_artifact(store_in(given), File(path))
                                  : save_artifact(store_in(given), Directory(path)));
       }},
      {"open", open_artifact},
      {"copy_out",
       [](Arguments given) {
         return Document(
             detail::OnDisk(store_in(given), artifact_from(given.at("artifact"))).path());
       }},
      // Takes what `flowrun get --format handle` prints.
      {"locate",
       [](Arguments given) {
         const auto [location, artifact] =
             decode<std::pair<BlobLocation, Artifact>>(memory_at(given.at("place")));
         const std::string scratch = given.at("scratch");
         const ArtifactStore& store = open_store(location, scratch);
         return Document::array({std::bit_cast<std::uintptr_t>(&store), artifact_node(artifact)});
       }},
      {"read_text", [](Arguments given) { return Document(read_text_file(given.at("path"))); }},
      {"files_not_ignored", [](Arguments given) {
         return Document(files_not_ignored(given.at("folder"), given.at("only")));
       }}};
}

}  // namespace flowrun::binding
