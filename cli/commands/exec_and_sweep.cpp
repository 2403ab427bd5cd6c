
#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/document.hpp>
#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/text.hpp>

#include "built_in/search_space.hpp"
#include "commands/commands.hpp"
#include "model/parameter_text.hpp"
#include "running/launch.hpp"
#include "running/signals.hpp"

namespace flowrun::cli::commands {
namespace {

/// An output is stored under the last part of its path.
/// One in this folder must be relative to be found in a copy, unless the command names it in full.
void normalize_outputs(std::vector<std::string>& outputs, const std::vector<std::string>& command) {
  const fs::path here = fs::current_path();
  const bool names_this_folder = std::ranges::any_of(command, [&](const std::string& word) {
    return word.find(here.native()) != std::string::npos;
  });
  std::set<fs::path> names;
  for (std::string& output : outputs) {
    fs::path path = fs::path(output).lexically_normal();
    if (!names_this_folder && path.native().starts_with(here.native() + "/"))
      path = path.lexically_relative(here);
    if (!path.has_filename()) path = path.parent_path();
    const fs::path name = path.filename();
    if (name.empty() || name == "." || name == "..")
      throw UsageError(fmt::format("--output '{}' has no name to be stored under", output));
    if (!names.insert(name).second)
      throw UsageError("two outputs would both be called " + name.native());
    output = path;
  }
}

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

/// Pairs each --score with a --minimize or --maximize: the only one, or that in the same place.
std::string direction_of(const std::vector<std::string>& words,
                         const std::vector<std::string>& scores) {
  if (words.empty() || (words.size() > 1 && scores.size() < 2))
    throw UsageError(
        "give either --minimize or --maximize; for several objectives, give one for each --score");
  if (words.size() > 1 && words.size() != scores.size())
    throw UsageError("give --minimize or --maximize once, or once for each --score");
  std::vector<std::string> objectives;
  for (const std::string& name : scores) {
    if (trim(name).empty() || name.find(',') != std::string::npos)
      throw UsageError(fmt::format("--score '{}' is not one name; give --score for each", name));
    objectives.push_back(words[objectives.size() % words.size()] + " " + name);
  }
  return scores.empty() ? words[0] : fmt::to_string(fmt::join(objectives, ", "));
}

/// What `exec` and `sweep` have in common: each runs a user's command through a flow of flowrun's
/// own, in the step that is named here.
class GivenCommand {
 public:
  /// Declares the options that set the step's resources and policy.
  GivenCommand(CommandLine& line, RunOptions& options, std::string flow, const std::string& step);

  /// Parses the options before `--`, and gives the command after it.
  const std::vector<std::string>& parse(Arguments arguments);

  /// Runs it with these parameters of the flow, and gives the program's exit status.
  int launch(std::vector<GivenParameter> parameters);

 private:
  CommandLine* line_;
  RunOptions* options_;
};

GivenCommand::GivenCommand(CommandLine& line, RunOptions& options, std::string flow,
                           const std::string& step)
    : line_(&line), options_(&options) {
  options.flow = std::move(flow);
  const auto sets = [&](const std::string& start) {
    return [&options, prefix = step + "." + start](const std::string& text) {
      options.overrides.push_back(prefix + text);
    };
  };
  line.group("Resource options");
  line.flag("--gpu", [set = sets("gpus=")] { set("1"); }, "The same as --gpus 1");
  line.option("--gpus", "N", sets("gpus="),
              "Lease whole GPUs, or a fraction of one (default: none)");
  line.option("--cpus", "N", sets("cpus="), "Cores to reserve, and its thread count");
  line.option("--memory", "SIZE", sets("memory="), "Stop it if it uses more, such as 4GiB");
  line.option("--timeout", "DURATION", sets("timeout="),
              "Stop an attempt after so long, such as 30s or 2h");
  line.group("Command options");
  line.option("--name", "FLOW", into(options.name), "List the run under this name, as FLOW/NUMBER");
  line.option("--nodes", "N", sets("nodes="),
              "Start it on so many machines at once, as torchrun expects");
  line.option("--grace", "DURATION", sets("grace="),
              "The time to save between SIGTERM and SIGKILL (default: 30s)");
  line.option("--retries", "N", sets("retries="), "Further attempts after a failure");
  line.option("--var", "NAME=VALUE", sets("env."), "Set an environment variable");
  line.option("--secret", "NAME", sets("secret="),
              "Store this variable's value nowhere, even if it is in the command");
  options.declare_upload_limit(line);
  line.option("--input", "PATH", into(options.inputs),
              "Send this file or folder along, though it is ignored");
  line.flag("--no-upload", options.no_upload, "Send nothing of this folder");
  options.declare_common(line);
}

const std::vector<std::string>& GivenCommand::parse(Arguments arguments) {
  const auto separator = std::ranges::find(arguments, "--");
  const bool has_command = separator != arguments.end() && separator + 1 != arguments.end();
  if (!has_command &&
      std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") == 0)
    throw UsageError("give the command after --, as in: -- python train.py");
  line_->parse({arguments.begin(), separator});
  return options_->command = {separator + 1, arguments.end()};
}

int GivenCommand::launch(std::vector<GivenParameter> parameters) {
  options_->parameters = std::move(parameters);
  Detachment detachment(options_->detach);
  Launcher launcher(*options_);
  return cli::launch(launcher, *options_, detachment);
}

}  // namespace

int exec(Arguments arguments) {
  CommandLine line("exec [OPTION]... -- COMMAND...",
                   "Runs a command as a run of the flow `exec`, and exits with its status. Its "
                   "input and output pass through unchanged.");
  RunOptions options;
  std::vector<std::string> outputs;
  line.option("-o,--output", "PATH", into(outputs),
              "Keep a file or folder that it writes, as exec/RUN/command/NAME");
  GivenCommand command(line, options, "exec", "command");

  normalize_outputs(outputs, command.parse(arguments));
  return command.launch({{"outputs", as_list(outputs)}});
}

int sweep(Arguments arguments) {
  CommandLine line("sweep --param NAME=RANGE... --minimize|--maximize [OPTION]... -- COMMAND...",
                   "Tunes a command. Each {NAME} in it is replaced by a value, and its score "
                   "is the number that --score names, or else the last line that it prints.");
  line.footer(
      "\nTo be pruned early, the command prints lines like: flowrun-report STEP SCORE\n"
      "What it writes into the folder $FLOWRUN_OUTPUT is kept.\n");
  RunOptions options;
  std::vector<std::string> declarations;
  std::vector<std::string> first;
  std::map<std::string, std::string> settings;
  std::vector<std::string> directions;
  std::vector<std::string> scores;
  std::vector<std::string> constraints;
  const auto setting = [&](const std::string& name, const char* value, const char* help) {
    line.option(
        "--" + name, value, [&, name](const std::string& text) { settings[name] = text; }, help);
  };
  line.option("-p,--param", "NAME=RANGE", into(declarations),
              "What to tune: float(A,B[,STEP]), log(A,B), int(A,B[,STEP]), logint(A,B) or "
              "choice(X,Y,...)");
  line.option("--score", "NAME", into(scores),
              "The score is the last `NAME: 0.93` or the like that it prints; repeat it for "
              "several objectives");
  line.flag("--minimize", [&] { directions.emplace_back("minimize"); }, "Lower scores are better");
  line.flag("--maximize", [&] { directions.emplace_back("maximize"); }, "Higher scores are better");
  line.option("--constraints", "NAME<=NUMBER,...", into(constraints),
              "Bounds on numbers that it prints, which a trial must meet to count");
  setting("trials", "N", "The most trials (default: 100, or a whole grid)");
  setting("time", "DURATION", "Start no trial after so long");
  setting("sampler", "NAME",
          "How values are picked: auto (the default), gp, cmaes, tpe, sobol, random or grid");
  setting("pruner", "NAME",
          "How unpromising trials are stopped: median, halving, hyperband or none (default: "
          "median, or none with --score)");
  setting("min-reports", "N", "Reports before a trial can be pruned (default: 1)");
  line.option("--first", "NAME=VALUE,...", into(first), "A point to try before all others");
  setting("start-from", "RUN,...", "Learn from the trials of earlier studies");
  options.declare_workers_and_json(line);
  GivenCommand given(line, options, "sweep", "trial");

  const std::vector<std::string>& command = given.parse(arguments);
  const SearchSpace space = parse_search_space(declarations);
  check_all_used(space, command);
  settings["direction"] = direction_of(directions, scores);
  settings["constraints"] = fmt::to_string(fmt::join(constraints, ", "));
  // A script that was not written to be pruned may print its score for any reason.
  if (!scores.empty()) settings.try_emplace("pruner", "none");
  if (settings.contains("sampler") && settings["sampler"] == "grid")
    settings.try_emplace("trials", std::to_string(count_points(space)));

  std::vector<GivenParameter> parameters{{"space", as_list(declarations)},
                                         {"first", first_points(first, space)}};
  for (const auto& [name, text] : settings) parameters.push_back({name, text});
  return given.launch(parameters);
}

}  // namespace flowrun::cli::commands
