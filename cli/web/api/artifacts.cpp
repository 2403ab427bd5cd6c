#include <fmt/format.h>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/formats/model_graph.hpp>
#include <flowrun/report.hpp>

#include "web/api/request.hpp"
#include "web/api/tensors.hpp"
#include "web/api/topics.hpp"

// What the page shows of each kind of artifact. Its "view" names the component that draws it.

namespace flowrun::web {
namespace {

constexpr std::size_t most_children = 500;
constexpr std::size_t longest_string = 20'000;

class TreeBuilder {
 public:
  explicit TreeBuilder(Request& request) : request_(&request) {}

  Document node(const Document& value, const Document::json_pointer& at) {
    spend(1);
    if (const auto part = artifact_in(value)) return part_node(*part, at);
    if (value.is_binary()) return packed_node(value, at);
    if (!value.is_structured()) return leaf(value);
    Document children = Document::array();
    for (const auto& [key, child] : value.items()) {
      if (children.size() == most_children || budget_ == 0) break;
      children.push_back(Document::array({key, node(child, at / key)}));
    }
    return {{"children", children}, {"length", value.size()}, {"is_object", value.is_object()}};
  }

 private:
  Document leaf(const Document& value) {
    if (!value.is_string()) {
      const Document plain = as_json(request_->store(), value);
      return {{"kind", value.type_name()},
              {"text", plain.is_string() ? plain.get<std::string>() : plain.dump()}};
    }
    const auto& text = value.get_ref<const std::string&>();
    spend(std::min(text.size(), longest_string) / 100);
    return {{"kind", "string"},
            {"text", text.size() > longest_string ? text.substr(0, longest_string) + "..." : text}};
  }

  /// A small plain value, such as a gathered number, is shown in place.
  Document part_node(const Artifact& part, const Document::json_pointer& at) {
    if (part.inline_envelope() && request_->store().envelope(part).format == formats::value) {
      const Document value = load_document(request_->store(), part);
      if (value.is_primitive() && !artifact_in(value)) return node(value, at);
    }
    Document json = request_->summary(part);
    json["part"] = at.to_string();
    return json;
  }

  /// Unpacks only the first numbers, since all of them could take gigabytes.
  Document packed_node(const Document& packed, const Document::json_pointer& at) {
    const auto& bytes = packed.get_binary();
    const std::size_t taken = std::min(bytes.size(), most_children * sizeof(double));
    const Document first = as_json(
        request_->store(), Document::binary({bytes.data(), bytes.data() + taken}, bytes.subtype()));
    Document json = node(first, at);
    if (!first.empty()) json["length"] = bytes.size() / (taken / first.size());
    return json;
  }

  void spend(std::size_t nodes) { budget_ -= std::min(budget_, nodes); }

  Request* request_;
  std::size_t budget_ = 5000;
};

/// The most that is sent to the page whole.
constexpr std::size_t largest_shown = std::size_t{8} << 20;
/// The most that is decoded to show its start.
constexpr std::size_t largest_opened = std::size_t{128} << 20;
constexpr std::size_t longest_file_start = std::size_t{64} << 10;

/// Empty if it is no image.
std::string_view image_type(std::string_view bytes, const std::string& name) {
  if (bytes.starts_with("\x89PNG")) return "image/png";
  if (bytes.starts_with("\xFF\xD8\xFF")) return "image/jpeg";
  if (bytes.starts_with("GIF8")) return "image/gif";
  if (bytes.starts_with("RIFF") && bytes.substr(0, 12).ends_with("WEBP")) return "image/webp";
  return lowercase(name).ends_with(".svg") ? "image/svg+xml" : "";
}

Document file_view(const ArtifactStore& store, const Envelope& file) {
  if (file.size > 8 * largest_opened) return {{"view", "too-large"}};
  const Payload payload = store.payload(file);
  if (const auto type = image_type(payload.bytes, file.file_name); !type.empty()) {
    if (file.size > largest_shown) return {{"view", "too-large"}};
    return {{"view", "image"}, {"url", data_url(type, payload.bytes)}};
  }
  const std::string_view start = payload.bytes.substr(0, longest_file_start);
  if (start.find('\0') != std::string_view::npos) return {{"view", "binary"}};
  return {{"view", "text"}, {"text", start}, {"shown", start.size()}, {"total", file.size}};
}

/// The names in an artifact called "classes" that the same task made.
Document class_names(Request& request) {
  Address address = request.address();
  address.artifact = "classes";
  try {
    return load_artifact<std::vector<std::string>>(request.store(),
                                                   request.browser().artifact(address));
  } catch (const Error&) {
    return Document::array();
  }
}

Document dataset_view(Request& request, const Document& whole) {
  const StoredDataset dataset(request.store(), whole);
  return {{"view", "dataset"},
          {"samples", samples_json(dataset)},
          {"classes", class_names(request)},
          {"tree", value_tree(request, whole)}};
}

Document bitmap_view(ArtifactStore& store, const Artifact& artifact) {
  const auto bitmap = load_artifact<report::Bitmap>(store, artifact);
  return {{"view", "bitmap"},
          {"width", bitmap.width},
          {"height", bitmap.height},
          {"caption", bitmap.caption},
          {"pixels", base64(std::string(bitmap.pixels.begin(), bitmap.pixels.end()))}};
}

/// Whether the page draws it from its plain JSON.
bool is_drawn_from_json(std::string_view type) {
  return type == report::Markdown::artifact_type || type == report::Table::artifact_type ||
         type == report::Chart::artifact_type || type == report::BarChart::artifact_type ||
         type == report::ConfusionMatrix::artifact_type || type == ModelGraph::artifact_type;
}

Document view_of(Request& request, const Artifact& artifact, const Envelope& envelope) {
  ArtifactStore& store = request.store();
  const std::string& type = envelope.type;
  if (envelope.format == formats::safetensors)
    return {{"view", "tensors"}, {"tensors", tensors_json({store, artifact})}};
  if (type.starts_with("pickle<")) return {{"view", "pickle"}};
  if (!envelope.head.empty()) return {{"view", "frame"}, {"head", parse_json(envelope.head)}};
  if (envelope.format != formats::value) return file_view(store, envelope);
  if (envelope.size > largest_opened) return {{"view", "too-large"}};
  if (envelope.size <= largest_shown) {
    if (is_drawn_from_json(type)) return {{"view", type}, {"value", as_json(store, artifact)}};
    if (type == report::Bitmap::artifact_type) return bitmap_view(store, artifact);
  }

  const Document value = load_document(store, artifact);
  if (is_dataset(envelope)) return dataset_view(request, value);
  if (type.starts_with("model<")) {
    const Document tensors = tensors_json({store, field_artifact(value, "weights")});
    // A model from Python has a pickle in place of a configuration.
    if (!value.contains("config")) return {{"view", "tensors"}, {"tensors", tensors}};
    return {
        {"view", "model"}, {"tensors", tensors}, {"tree", value_tree(request, value.at("config"))}};
  }
  if (type == report::Image::artifact_type) {
    Document view = file_view(store, store.envelope(field_artifact(value, "file")));
    view["caption"] = value.at("caption");
    return view;
  }
  return {{"view", type == "directory" ? "directory" : "value"},
          {"tree", value_tree(request, value)}};
}

}  // namespace

Document value_tree(Request& request, const Document& value) {
  return TreeBuilder(request).node(value, Document::json_pointer());
}

Artifact field_artifact(const Document& fields, const std::string& name) {
  const auto artifact = fields.contains(name) ? artifact_in(fields.at(name)) : std::nullopt;
  if (!artifact) throw Error("the artifact has no " + name);
  return *artifact;
}

Document topics::artifact(Request& request) {
  const Artifact found = request.artifact();
  const Envelope envelope = request.store().envelope(found);
  Document json = request.summary(found);
  const Address address = request.address();
  json["address"] = fmt::format("{}/{}{}{}", request.run().name(), address.task,
                                address.artifact.empty() ? "" : "/", address.artifact);
  if (const auto maker = request.catalog().find_task(request.run(), address.task))
    json["maker"] = {{"task", maker->name}, {"items", items_of(request, *maker)}};
  json["formats"] = download_formats(envelope);
  json.update(view_of(request, found, envelope));
  return json;
}

}  // namespace flowrun::web
