#include "store/settings.hpp"

#include <algorithm>
#include <cwchar>
#include <locale>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/limits.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/units.hpp>

#include "store/section.hpp"

namespace flowrun {
namespace {

std::string with_unix_line_ends(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  for (char previous = 0; const char byte : bytes) {
    if (byte != '\n' || previous != '\r') text += byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  return text;
}

/// The longest start of the text that is valid UTF-8.
std::string_view valid_start(std::string_view text) {
  const auto& decoder =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  std::mbstate_t state{};
  const auto* first = reinterpret_cast<const char8_t*>(text.data());
  return text.substr(
      0, static_cast<std::size_t>(decoder.length(state, first, first + text.size(), text.size())));
}

StoreSettings read_store(Section section, const fs::path& folder) {
  StoreSettings store;
  section.read("blobs", store.blobs, [&](const toml::node& node) -> std::string {
    std::string place = toml_text(node);
    if (place.find("://") == std::string::npos) return (folder / place).lexically_normal();
    if (!place.starts_with("s3://")) throw UsageError("expected a folder, or s3://BUCKET/PREFIX");
    return place;
  });
  section.read("endpoint", store.endpoint, toml_text);
  section.read("region", store.region, toml_text);
  section.read("cache", store.cache, toml_size);
  section.read("patience", store.patience, toml_duration);
  section.refuse_other_keys();
  return store;
}

std::optional<fs::path> find_config_file() {
  if (const auto named = variable("FLOWRUN_CONFIG"))
    return named->empty() ? std::nullopt : std::optional(fs::absolute(*named));
  std::vector<fs::path> folders{fs::current_path()};
  while (folders.back().has_relative_path()) folders.push_back(folders.back().parent_path());
  folders.push_back(user_config_folder());
  for (const fs::path& folder : folders) {
    if (std::error_code unreadable; fs::exists(folder / "flowrun.toml", unreadable))
      return folder / "flowrun.toml";
  }
  return std::nullopt;
}

}  // namespace

SettingsFile SettingsFile::find() {
  const std::optional<fs::path> file = find_config_file();
  return file ? SettingsFile{*file, read_text_file(*file)} : SettingsFile();
}

StoreSettings SettingsFile::parse(
    const std::function<void(Section&, const StoreSettings&)>& read_rest) const try {
  const toml::table root = parse_toml(text);
  Section top(root, path);
  const toml::node* table = top.find("store");
  for (const char* key : {"executors", "routes", "prices"}) top.find(key);
  top.refuse_other_keys();
  StoreSettings store = table ? read_store({*table, path}, path.parent_path()) : StoreSettings();
  read_rest(top, store);
  return store;
} catch (const toml::parse_error& error) {
  throw UsageError(
      fmt::format("{}:{}: {}", path.native(), error.source().begin.line, error.description()));
}

StoreSettings StoreSettings::load() {
  return SettingsFile::find().parse([](const auto&...) {});
}

fs::path user_config_folder() {
  const fs::path home = nonempty_variable("HOME").value_or("/");
  return fs::path(nonempty_variable("XDG_CONFIG_HOME").value_or(home / ".config")) / "flowrun";
}

std::string read_text_file(const fs::path& path) try {
  std::string bytes;
  read_in_chunks(path, [&](std::string_view chunk) {
    bytes += chunk;
    if (bytes.size() <= limits::text_file_size) return;
    throw Error(fmt::format("{} is larger than {}; give data to a flow as a File parameter",
                            path.native(), format_size(limits::text_file_size)));
  });
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (bytes.find('\0') != std::string::npos)
    throw Error(path.native() + " is UTF-16 or not text; save it as UTF-8");
  std::string text = with_unix_line_ends(bytes);
  if (const std::string_view valid = valid_start(text); valid.size() < text.size()) {
    throw Error(fmt::format("{}: line {} is not UTF-8; save the file as UTF-8", path.native(),
                            1 + std::ranges::count(valid, '\n')));
  }
  return text;
} catch (const Error& error) {
  throw UsageError(error.what());
}

}  // namespace flowrun
