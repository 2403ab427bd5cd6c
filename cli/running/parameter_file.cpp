#include "running/parameter_file.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/json_reader.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "config/config.hpp"
#include "config/toml.hpp"

namespace flowrun::cli {
namespace {

Document from_toml(const toml::node& node) {
  if (const toml::table* table = node.as_table()) {
    Document object = Document::object();
    for (const auto& [key, value] : *table) object[std::string(key.str())] = from_toml(value);
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Document list = Document::array();
    for (const toml::node& element : *array) list.push_back(from_toml(element));
    return list;
  }
  if (node.is_string()) return node.as_string()->get();
  if (node.is_integer()) return node.as_integer()->get();
  if (node.is_floating_point()) return node.as_floating_point()->get();
  if (node.is_boolean()) return node.as_boolean()->get();
  throw UsageError(
      fmt::format("line {}: put a date or a time in quotes", node.source().begin.line));
}

Document read_toml(std::string_view text) try {
  return from_toml(parse_toml(text));
} catch (const toml::parse_error& error) {
  throw UsageError(
      fmt::format("not valid TOML at line {}: {}", error.source().begin.line, error.description()));
}

}  // namespace

Document read_parameter_file(const fs::path& path) {
  const std::string text = read_text_file(path);
  const std::string extension = lowercase(path.extension().native());
  const bool is_json =
      extension == ".json" || (extension != ".toml" && trim(text).starts_with('{'));
  try {
    Document values = is_json ? parse_json(text) : read_toml(text);
    if (!values.is_object()) throw UsageError(R"(expected an object, such as {"epochs": 2})");
    return values;
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", path.native(), error.what()));
  }
}

}  // namespace flowrun::cli
