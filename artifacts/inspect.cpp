#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/artifacts/scalar.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/limits.hpp>
#include <flowrun/support/text.hpp>

#include "cbor.hpp"

namespace flowrun {
namespace {

/// A pass that builds nothing. The library's parser with a callback could do the same, but takes
/// quadratic time on a list of objects.
class JsonChecker final : public Document::json_sax_t {
 public:
  JsonChecker(std::string_view text, std::vector<std::string>* outer_keys)
      : text_(text), outer_keys_(outer_keys) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second)
      throw UsageError(fmt::format("'{}' is given twice", one_line(name, 60)));
    if (outer_keys_ && keys_.size() == 1) outer_keys_->push_back(name);
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Document::exception& error) override {
    throw UsageError("not valid JSON: " + explain(text_.substr(0, position), error.what()));
  }

 private:
  bool enter() {
    if (keys_.size() == limits::value_depth)
      throw UsageError(fmt::format("it is nested more than {} deep", limits::value_depth));
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  /// `read` ends with the character at fault, and `message` starts with "[json.exception.CODE] ".
  static std::string explain(std::string_view read, std::string_view message) {
    if (trim(read).empty()) return "it is empty";
    if (read.ends_with('}') || read.ends_with(']')) {
      const std::string_view before = read.substr(0, read.size() - 1);
      if (trim(before).ends_with(',') && message.find("unexpected '") != std::string_view::npos) {
        return fmt::format("remove the trailing comma on line {}",
                           1 + std::ranges::count(before.substr(0, before.rfind(',')), '\n'));
      }
    }
    return one_line(message.substr(message.find(' ') + 1), 300);
  }

  std::string_view text_;
  std::vector<std::string>* outer_keys_;
  /// The keys seen so far in each list or object that is open.
  std::vector<std::set<std::string>> keys_;
};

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

Document parse_json(std::string_view text, std::vector<std::string>* outer_keys) {
  JsonChecker checker(text, outer_keys);
  Document::sax_parse(text, &checker, Document::input_format_t::json, /*strict=*/true,
                      /*ignore_comments=*/true);
  return Document::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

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

Document or_null(const std::string& text) { return text.empty() ? Document() : Document(text); }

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
