#include "store/archives/manifest.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/json_reader.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

bool is_made_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

/// None of these can lead out of the folder that it is unpacked in.
bool is_exported_name(const std::string& name, const std::string& sum) {
  if (sum.size() != 2 * Digest::size || !is_made_of(sum, "0123456789abcdef")) return false;
  return name == RunManifest::catalog_name || name == "blobs/" + sum || name == "programs/" + sum ||
         RunManifest::is_log_name(name);
}

}  // namespace

bool RunManifest::is_log_name(std::string_view name) {
  const std::vector<std::string> parts = split(name, '/');
  return parts.size() == 3 && parts[0] == "logs" && is_made_of(parts[1], "0123456789") &&
         !parts[2].starts_with('.') &&
         is_made_of(parts[2], "0123456789abcdefghijklmnopqrstuvwxyz._-");
}

std::string RunManifest::to_text() const {
  return nlohmann::ordered_json{{"format", format}, {"run", run}, {"files", nlohmann::json(files)}}
             .dump(2) +
         "\n";
}

RunManifest RunManifest::parse(std::string_view text) try {
  const Document json = parse_json(text);
  if (const Document& found = json.at("format"); found != format) {
    throw UsageError(
        fmt::format("it is of format {}, and this flowrun knows {}; upgrade flowrun to import it",
                    one_line(found.dump(), 20), format));
  }
  if (!json.at("run").is_number_integer()) throw UsageError("it names no run");
  RunManifest manifest{.run = json.at("run"), .files = json.at("files")};
  for (const auto& [name, sum] : manifest.files) {
    if (!is_exported_name(name, sum))
      throw UsageError(fmt::format("'{}' is no file of an exported run", one_line(name, 200)));
  }
  if (!manifest.files.contains(catalog_name)) throw UsageError("it lists no catalog");
  return manifest;
} catch (const nlohmann::json::exception& error) {
  throw UsageError(fmt::format("its {} is damaged: {}", file_name, error.what()));
}

}  // namespace flowrun
