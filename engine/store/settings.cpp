#include "store/settings.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/units.hpp>

#include "store/section.hpp"

namespace flowrun {
namespace {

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
  for (const char* key : {"executors", "routes", "prices", "hooks", "here"}) top.find(key);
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

}  // namespace flowrun
