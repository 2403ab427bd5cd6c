#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "backends/config.hpp"
#include "commands/commands.hpp"
#include "console.hpp"
#include "execution/environments.hpp"
#include "model/options.hpp"

namespace flowrun::cli::commands {
namespace {

void create_environment(const std::string& name, const std::string& file, bool install) {
  if (!is_valid_name(name) || name == active_environment)
    throw UsageError(fmt::format("'{}' cannot be the name of an environment", name));
  if (file.empty()) throw UsageError("give a conda environment file with -f FILE");
  const std::string recipe = read_text_file(file);
  if (recipe.find("dependencies:") == std::string::npos)
    throw UsageError(file + " is not a conda environment file: it has no `dependencies:`");
  if (install) install_environment(recipe, environment_folder(), false);
  create_folders(recipe_folder());
  write_file(recipe_folder() / (name + ".yml"), recipe);
  tell(fmt::format("Created {0}. Use it with --env {0}\n", name));
}

void list_environments(bool json) {
  Table rows{{"NAME", "ID", "INSTALLED HERE"}};
  Document entries = Document::array();
  for (const std::string& name : recipe_names()) {
    const std::string recipe = named_recipe(name);
    const bool installed = is_installed(recipe, environment_folder());
    rows.push_back({name, environment_id(recipe), installed ? "yes" : "no"});
    entries.push_back({{"name", name}, {"id", rows.back()[1]}, {"installed", installed}});
  }
  if (entries.empty()) tell("There are no environments.\n");
  if (json || !entries.empty()) json ? print_json(entries) : print(format_table(rows));
}

void remove_environment(const std::string& name) {
  const std::string recipe = named_recipe(name);
  fs::remove(recipe_folder() / (name + ".yml"));
  if (std::ranges::count(recipe_names(), recipe, named_recipe) > 0) return;
  const fs::path folder = environment_folder() / environment_id(recipe);
  fs::remove(folder / ".installed");  // First, so that what is half removed does not count.
  fs::remove_all(folder);
}

}  // namespace

int env(Arguments arguments) {
  CommandLine line(
      "env [list] [--json]\nenv create NAME -f FILE [--no-install]\nenv rm NAME",
      "Manages named conda environments. Each host installs one when it first needs it.");
  std::string action = "list";
  std::string name;
  std::string file;
  bool no_install = false;
  bool json = false;
  line.positional("list|create|rm", action, "What to do (default: list)", false);
  line.positional("NAME", name, "The environment's name, as --env takes it", false);
  line.option("-f,--file", "FILE", into(file), "A conda environment file");
  line.flag("--no-install", no_install, "Do not install it on this machine yet");
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);

  if (action == "create") {
    create_environment(name, file, !no_install);
  } else if (action == "rm") {
    remove_environment(name);
  } else if (action == "list") {
    list_environments(json);
  } else {
    throw UsageError("there is no action '" + action + "'" +
                     suggest(action, {"create", "list", "rm"}));
  }
  return 0;
}

}  // namespace flowrun::cli::commands
