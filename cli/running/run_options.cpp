#include "running/run_options.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include <flowrun/support/units.hpp>

namespace flowrun::cli {
namespace {

const Plan::Parameter* find_parameter(const Plan* plan, std::string_view name) {
  return plan ? plan->find_parameter(name) : nullptr;
}

bool is_bool(const Plan* plan, std::string_view name) {
  const Plan::Parameter* parameter = find_parameter(plan, name);
  return parameter && plan->values[parameter->value].type == "bool";
}

[[noreturn]] void refuse(const Plan& plan, const std::string& spelling,
                         std::vector<std::string> options) {
  if (spelling == "--at") throw UsageError(misplaced_at);
  std::vector<std::string> parameters;
  parameters.reserve(plan.parameters.size());
  for (const Plan::Parameter& parameter : plan.parameters)
    parameters.push_back("--" + parameter.name);
  options.insert(options.begin(), parameters.begin(), parameters.end());
  if (spelling == "--var")
    throw UsageError(
        "to change a variable, write --with env.NAME=VALUE; a secret is read from your "
        "environment");
  for (const char* key : {"timeout", "grace", "retries", "memory", "cpus", "gpus", "secret"}) {
    if (spelling != std::string("--") + key) continue;
    throw UsageError(
        fmt::format("{} has no parameter {}; to change its steps' option, write --with {}=VALUE",
                    plan.flow, spelling, key));
  }
  throw UsageError(
      fmt::format("{} has no parameter {}{}", plan.flow, spelling,
                  suggest(spelling, nearest(spelling, options) ? options : parameters)));
}

/// `flowrun sweep` turns some of its options into parameters of other names, and `resume` knows
/// only those.
void explain_sweep_option(const Plan* plan, std::string_view spelling) {
  if (!find_parameter(plan, "space") || plan->flow != "sweep") return;
  if (spelling == "--minimize" || spelling == "--maximize") {
    throw UsageError(fmt::format(
        "a resumed sweep keeps its direction; to start afresh in another, write --direction {}",
        spelling.substr(2)));
  }
  if (spelling == "--param") {
    throw UsageError(
        "a resumed sweep keeps its ranges; to start afresh with others, give them all, such as "
        "--space 'x=float(0,1),y=int(1,8)'");
  }
}

class Sorter {
 public:
  Sorter(Arguments arguments, const CommandLine& line, const Plan* plan)
      : rest_(arguments), line_(&line), plan_(plan) {}

  SortedArguments run() && {
    while (!rest_.empty()) sort_next();
    return std::move(sorted_);
  }

 private:
  const std::string& take() { return std::exchange(rest_, rest_.subspan(1)).front(); }

  void sort_next() {
    const std::string& word = take();
    const std::size_t equals = word.find('=');
    const std::string spelling = word.substr(0, equals);
    const bool is_long = spelling.starts_with("--") && spelling.size() > 2;
    const auto takes_value = word.starts_with('-') ? line_->takes_value(spelling) : std::nullopt;
    // `resume --from` is older than any flow, so it does not yield.
    const bool yields =
        is_long && spelling != "--from" && find_parameter(plan_, spelling.substr(2));

    if ((word == "-p" || word == "--param") && !yields && !rest_.empty()) {
      add_named(take());
    } else if (is_long && (yields || !takes_value)) {
      add_flag(spelling.substr(2),
               equals == std::string::npos ? std::nullopt : std::optional(word.substr(equals + 1)));
    } else {
      sorted_.own.push_back(word);
      if (takes_value == true && equals == std::string::npos && !rest_.empty())
        sorted_.own.push_back(take());
      if (!word.starts_with('-') && !sorted_.target) sorted_.target = word;
    }
  }

  void add_named(const std::string& assignment) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos)
      throw UsageError(fmt::format("-p takes NAME=VALUE, not '{}'", assignment));
    const std::string name = assignment.substr(0, equals);
    if (assignment.ends_with(')') && !find_parameter(plan_, name))
      explain_sweep_option(plan_, "--param");
    add_flag(name, assignment.substr(equals + 1));
  }

  void add_flag(const std::string& name, std::optional<std::string> text) {
    if (!text && !find_parameter(plan_, name) && name.starts_with("no-") &&
        is_bool(plan_, name.substr(3))) {
      sorted_.parameters.push_back({name.substr(3), "false"});
      return;
    }
    explain_sweep_option(plan_, "--" + name);
    if (plan_ && !find_parameter(plan_, name)) refuse(*plan_, "--" + name, line_->long_names());
    const auto is_option = [&](const std::string& word) {
      return word.starts_with("--") ||
             (word.starts_with('-') && line_->takes_value(word).has_value());
    };
    if (!text && !rest_.empty() && !is_option(rest_.front())) text = take();
    sorted_.parameters.push_back({name, std::move(text)});
  }

  Arguments rest_;
  const CommandLine* line_;
  const Plan* plan_;
  SortedArguments sorted_;
};

}  // namespace

void RunOptions::declare_common(CommandLine& line) {
  const auto assigns = [this](const std::string& key) {
    return [this, key](const std::string& text) {
      const std::size_t equals = text.find('=');
      const std::string step = equals == std::string::npos ? "" : text.substr(0, equals) + ".";
      overrides.push_back(step + key + "=" + text.substr(equals + 1));
    };
  };
  line.group("Run options");
  line.option("--with", "[STEP.]KEY=VALUE", into(overrides),
              "Change an option of one step or all, such as retries=2");
  line.option("--on", "[STEP=]EXECUTOR", assigns("executor"),
              "Where steps run: local, or a name from flowrun.toml");
  line.option("--env", "[STEP=]NAME", assigns("conda"),
              "The conda environment of the programs that steps run");
  line.flag("--require-gpu", require_gpu, "Refuse to run GPU steps on the CPU");
  line.option("--seed", "N", into(seed, 0),
              "The number that every task's seed is derived from (default: 0)");
  line.option("--tag", "TAG", into(tags), "Tag the run");
  line.flag("--detach", detach, "Print the run's address, and go on in the background");
  line.flag("--dry-run", dry_run, "Say what would run and why, and run nothing");
  declare_for_clouds(line);
}

void RunOptions::declare_for_clouds(CommandLine& line) {
  const auto limit_cost = [this](const std::string& text) {
    cloud.max_cost = parse_number<double>(text.substr(text.starts_with('$') ? 1 : 0));
    if (!cloud.max_cost || !std::isfinite(*cloud.max_cost) || *cloud.max_cost <= 0)
      throw UsageError("expected dollars, such as 20 or 0.5, but found '" + text + "'");
  };
  line.group(cloud_options_heading);
  line.option("--vm-type", "TYPE", into(cloud.vm_type),
              "A cloud's machine type (default: the cheapest that fits)");
  line.option("--region", "REGION", into(cloud.region), "The AWS region");
  line.option("--image", "IMAGE", into(cloud.image), "The container image of tasks in a cloud");
  line.flag("--spot", [this] { cloud.spot = true; }, "Rent spot machines");
  line.flag("--no-spot", [this] { cloud.spot = false; }, "Rent on-demand machines");
  line.option("--max-cost", "DOLLARS", limit_cost,
              "Stop the run, resumably, when its estimated cost reaches this");
}

void RunOptions::declare_upload_limit(CommandLine& line) {
  line.option(
      "--max-upload", "SIZE", [this](const std::string& text) { upload_limit = parse_size(text); },
      "The most of a command's folder to send to another machine (default: 256MiB)");
}

void RunOptions::declare_for_flow(CommandLine& line) {
  // `sort_arguments` takes every well-formed `-p` out.
  const auto malformed = [](const std::string&) { throw UsageError("write it as -p NAME=VALUE"); };
  line.group("Flow options");
  line.option("-p,--param", "NAME=VALUE", malformed, "Set a parameter, whatever its name");
  line.option("--params", "FILE", into(parameter_files), "Read parameters from JSON or TOML");
  line.flag("--keep-going", keep_going, "After a failure, run all that does not depend on it");
  line.option("--gpu-on", "EXECUTOR", into(gpu_executor), "Where GPU steps run");
  line.option("--run-id-file", "FILE", into(run_id_file),
              "Write the run's number there, before any task starts");
  declare_workers_and_json(line);
  declare_common(line);
}

void RunOptions::declare_workers_and_json(CommandLine& line) {
  line.option("--max-workers", "N", into(max_workers, 1),
              "The most tasks at once (default: one per core)");
  line.flag("--json", json, "Print the outcome as JSON, and tasks' output on standard error");
}

bool SortedArguments::has(std::string_view flag) const { return std::ranges::count(own, flag) > 0; }

std::string SortedArguments::value_of(const std::string& option) const {
  for (auto word = own.begin(); word != own.end(); ++word) {
    if (word->starts_with(option + "=")) return word->substr(option.size() + 1);
    if (*word == option && word + 1 != own.end()) return word[1];
  }
  return "";
}

SortedArguments sort_arguments(Arguments arguments, const CommandLine& line, const Plan* plan) {
  return Sorter(arguments, line, plan).run();
}

}  // namespace flowrun::cli
