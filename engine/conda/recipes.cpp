#include "conda/recipes.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

#include "config/config.hpp"

namespace flowrun {
namespace {

std::vector<fs::path> entries_ending_in(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> paths;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (entry.path().extension() == extension) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

class Recipe {
 public:
  /// Takes a file of conda-meta.
  void add_conda(const std::string& record) {
    const auto package = nlohmann::json::parse(record);
    const auto field = [&](const char* key) { return package.value(key, ""); };
    conda_.insert(fmt::format("{}={}={}", field("name"), field("version"), field("build")));
    channels_.insert(channel_name(field("channel")));
  }
  void add_pip(const std::string& requirement) { pip_.insert(requirement); }

  std::string text() const {
    if (conda_.empty()) return "";
    std::string yaml = "name: flowrun\nchannels:\n";
    for (const std::string& channel : channels_) yaml += fmt::format("  - {}\n", channel);
    if (!channels_.contains("defaults")) yaml += "  - nodefaults\n";
    yaml += "dependencies:\n";
    for (const std::string& package : conda_) yaml += fmt::format("  - {}\n", package);
    if (!pip_.empty()) yaml += "  - pip:\n";
    for (const std::string& package : pip_) yaml += fmt::format("      - {}\n", package);
    return yaml;
  }

 private:
  /// Not its address, which may be a mirror that only this machine reaches, or hold a token.
  static std::string channel_name(const std::string& address) {
    std::vector<std::string> parts = split(address, '/');
    std::erase_if(parts, [](const std::string& part) {
      return part.empty() || part == "noarch" || part.starts_with("linux-");
    });
    return parts.empty() || std::ranges::count(parts, "pkgs") > 0 ? "defaults" : parts.back();
  }

  std::set<std::string> channels_;
  std::set<std::string> conda_;
  std::set<std::string> pip_;
};

}  // namespace

fs::path recipe_folder() { return user_config_folder() / "environments"; }
fs::path environment_folder() { return user_cache_folder() / "environments"; }

std::vector<std::string> recipe_names() {
  std::vector<std::string> names;
  for (const fs::path& file : entries_ending_in(recipe_folder(), ".yml"))
    names.push_back(file.stem());
  return names;
}

std::string named_recipe(const std::string& name) {
  const std::vector<std::string> names = recipe_names();
  if (std::ranges::count(names, name) > 0) return read_file(recipe_folder() / (name + ".yml"));
  throw UsageError(fmt::format(
      "there is no environment '{}'{}", name,
      names.empty() ? "; make one with `flowrun env create NAME -f FILE`" : suggest(name, names)));
}

std::string recipe_of_environment(const fs::path& folder) {
  Recipe recipe;
  std::string all_records;
  for (const fs::path& file : entries_ending_in(folder / "conda-meta", ".json")) {
    const std::string record = read_file(file);
    recipe.add_conda(record);
    all_records += record;
  }
  std::error_code absent;
  for (const fs::directory_entry& python : fs::directory_iterator(folder / "lib", absent)) {
    for (const fs::path& info : entries_ending_in(python.path() / "site-packages", ".dist-info")) {
      // What came from a path or an address cannot be had by its name.
      if (all_records.find(info.filename()) != std::string::npos ||
          fs::exists(info / "direct_url.json"))
        continue;
      std::string requirement = info.stem();
      if (const auto dash = requirement.find('-'); dash != std::string::npos)
        recipe.add_pip(requirement.replace(dash, 1, "=="));
    }
  }
  return recipe.text();
}

std::vector<fs::path> libraries_of(const fs::path& program) {
  std::vector<fs::path> libraries;
  for (const std::string& line :
       split(run_and_capture({.arguments = {"ldd", program}}).output, '\n')) {
    const std::size_t arrow = line.find("=> /");
    if (arrow == std::string::npos) continue;
    libraries.push_back(fs::weakly_canonical(line.substr(arrow + 3, line.rfind(" (") - arrow - 3)));
  }
  return libraries;
}

std::string recipe_for_libraries(const std::vector<fs::path>& libraries) {
  std::map<fs::path, std::vector<std::string>> by_environment;
  for (const fs::path& library : libraries) {
    fs::path folder = library.parent_path();
    while (folder.has_relative_path() && !fs::exists(folder / "conda-meta"))
      folder = folder.parent_path();
    by_environment[folder].push_back(
        fmt::format("\"{}\"", library.lexically_relative(folder).native()));
  }
  Recipe recipe;
  for (const auto& [folder, files] : by_environment) {
    for (const fs::path& file : entries_ending_in(folder / "conda-meta", ".json")) {
      const std::string record = read_file(file);
      const auto is_listed = [&](const std::string& name) {
        return record.find(name) != std::string::npos;
      };
      if (std::ranges::any_of(files, is_listed)) recipe.add_conda(record);
    }
  }
  return recipe.text();
}

}  // namespace flowrun
