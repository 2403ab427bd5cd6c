#include <cmath>

#include <fmt/format.h>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/artifacts/scalar.hpp>
#include <flowrun/support/text.hpp>

#include "binary_nodes.hpp"

namespace flowrun {
namespace {

constexpr std::size_t preview_width = 80;

std::string_view name_of_non_finite(double number) {
  if (std::isnan(number)) return "NaN";
  return number > 0 ? "Infinity" : "-Infinity";
}

/// Stops soon after `text` is long enough, however large the document is.
void append_preview(const ArtifactStore& store, const Document& node, std::string& text) {
  if (const auto artifact = artifact_in(node)) {
    text += store.envelope(*artifact).preview;
  } else if (node.is_binary()) {
    append_preview(store, unpack(node, preview_width), text);
  } else if (node.is_structured()) {
    text += node.is_array() ? '[' : '{';
    for (auto child = node.begin(); child != node.end(); ++child) {
      if (display_width(text) > preview_width) return;
      if (child != node.begin()) text += ", ";
      if (node.is_object()) text += child.key() + ": ";
      append_preview(store, *child, text);
    }
    text += node.is_array() ? ']' : '}';
  } else if (node.is_string()) {
    text += json_text(node.get_ref<const std::string&>().substr(0, 4 * preview_width));
  } else if (node.is_number_float()) {
    const auto number = node.get<double>();
    text += std::isfinite(number) ? fmt::format("{:.7g}", number) : name_of_non_finite(number);
  } else {
    text += node.dump();
  }
}

}  // namespace

Document as_json(const ArtifactStore& store, const Artifact& artifact) {
  const Envelope envelope = store.envelope(artifact);
  if (envelope.format == formats::value) return as_json(store, load_document(store, artifact));
  return {{"type", envelope.type},
          {"preview", envelope.preview},
          {"bytes", envelope.size},
          {"digest", artifact.digest().hex()}};
}

Document as_json(const ArtifactStore& store, const Document& document) {
  if (const auto artifact = artifact_in(document)) return as_json(store, *artifact);
  if (document.is_binary()) return as_json(store, unpack(document));
  if (document.is_number_float() && !std::isfinite(document.get<double>())) {
    return name_of_non_finite(document.get<double>());
  }
  if (!document.is_structured()) return document;
  Document json(document.type());
  for (const auto& [key, child] : document.items()) {
    (json.is_array() ? json.emplace_back() : json[key]) = as_json(store, child);
  }
  return json;
}

std::string json_text(const Document& json, int indent) {
  return json.dump(indent, ' ', false, Document::error_handler_t::replace);
}

std::string to_string(const Scalar& value) {
  return std::visit([](const auto& held) { return fmt::to_string(held); }, value);
}

std::string to_text(const ArtifactStore& store, const Artifact& artifact) {
  const Document json = as_json(store, artifact);
  return json.is_string() ? json.get<std::string>() : json_text(json);
}

std::string preview_of(const ArtifactStore& store, const Document& document) {
  std::string text;
  append_preview(store, document, text);
  return one_line(text, preview_width);
}

}  // namespace flowrun
