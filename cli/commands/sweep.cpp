#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>

#include "built_in/search_space.hpp"
#include "commands/commands.hpp"
#include "running/given_command.hpp"

namespace flowrun::cli::commands {
namespace {

void check_all_used(const SearchSpace& space, const std::vector<std::string>& command) {
  if (space.empty()) throw UsageError("give at least one --param, such as 'x=float(0,1)'");
  for (const auto& [name, domain] : space) {
    if (fill_in(command, {{name, ""}}) == command)
      throw UsageError(fmt::format("--param {0} is not used: the command has no {{{0}}}", name));
  }
}

int count_points(const SearchSpace& space) {
  double points = 1;
  for (const auto& [name, domain] : space) {
    if (!domain.size())
      throw UsageError(fmt::format("a grid needs a step for {}: float(LOW,HIGH,STEP)", name));
    points *= static_cast<double>(*domain.size());
  }
  return static_cast<int>(std::min<double>(points, std::numeric_limits<int>::max()));
}

std::string first_points(const std::vector<std::string>& texts, const SearchSpace& space) try {
  std::vector<Point> points(texts.size());
  std::ranges::transform(texts, points.begin(),
                         [&](const std::string& text) { return parse_point(text, space); });
  return json_text(from_cbor(encode(points)));
} catch (const UsageError& error) {
  throw UsageError(fmt::format("--first: {}", error.what()));
}

}  // namespace

int sweep(Arguments arguments) {
  CommandLine line("sweep --param NAME=RANGE... --minimize|--maximize [OPTION]... -- COMMAND...",
                   "Tunes a command. Each {NAME} in it is replaced by a value, and the last line "
                   "that it prints is its score.");
  line.footer(
      "\nTo be pruned early, the command prints lines like: flowrun-report STEP SCORE\n"
      "What it writes into the folder $FLOWRUN_OUTPUT is kept.\n");
  RunOptions options;
  std::vector<std::string> declarations;
  std::vector<std::string> first;
  std::map<std::string, std::string> settings;
  bool minimize = false;
  bool maximize = false;
  const auto setting = [&](const std::string& name, const char* value, const char* help) {
    line.option(
        "--" + name, value, [&, name](const std::string& text) { settings[name] = text; }, help);
  };
  line.option("-p,--param", "NAME=RANGE", into(declarations),
              "What to tune: float(A,B[,STEP]), log(A,B), int(A,B[,STEP]), logint(A,B) or "
              "choice(X,Y,...)");
  line.flag("--minimize", minimize, "Lower scores are better");
  line.flag("--maximize", maximize, "Higher scores are better");
  setting("trials", "N", "The most trials (default: 100, or a whole grid)");
  setting("time", "DURATION", "Start no trial after so long");
  setting("sampler", "tpe|random|grid", "How values are picked (default: tpe)");
  setting("pruner", "median|halving|none", "How unpromising trials are stopped (default: median)");
  setting("min-reports", "N", "Reports before a trial can be pruned (default: 1)");
  line.option("--first", "NAME=VALUE,...", into(first), "A point to try before all others");
  options.declare_workers_and_json(line);
  GivenCommand given(line, options, "sweep", "trial");

  const std::vector<std::string>& command = given.parse(arguments);
  const SearchSpace space = parse_search_space(declarations);
  check_all_used(space, command);
  if (minimize == maximize) throw UsageError("give either --minimize or --maximize");
  if (settings.contains("sampler") && settings["sampler"] == "grid")
    settings.try_emplace("trials", std::to_string(count_points(space)));

  std::vector<GivenParameter> parameters{{"space", as_list(declarations)},
                                         {"direction", minimize ? "minimize" : "maximize"},
                                         {"first", first_points(first, space)}};
  for (const auto& [name, text] : settings) parameters.push_back({name, text});
  return given.launch(parameters);
}

}  // namespace flowrun::cli::commands
