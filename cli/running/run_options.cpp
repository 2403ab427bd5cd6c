#include "running/run_options.hpp"

namespace flowrun::cli {

void RunOptions::declare_common(CommandLine& line) {
  const auto assigns = [this](const std::string& key) {
    return [this, key](const std::string& text) {
      const std::size_t equals = text.find('=');
      const std::string step = equals == std::string::npos ? "" : text.substr(0, equals) + ".";
      overrides.push_back(step + key + "=" + text.substr(equals + 1));
    };
  };
  line.option("--with", "[STEP.]KEY=VALUE", into(overrides),
              "Change an option of one step or all, such as retries=2");
  line.option("--on", "[STEP=]EXECUTOR", assigns("executor"),
              "Where steps run: local, or a name from flowrun.toml");
  line.option("--env", "[STEP=]NAME", assigns("conda"),
              "The conda environment of the programs that steps run");
  line.flag("--require-gpu", require_gpu, "Refuse to run GPU steps on the CPU");
  line.option("--seed", "N", into(seed, 0), "What every task's seed follows from (default: 0)");
  line.option("--tag", "TEXT", into(tags), "Label the run");
  line.flag("--detach", detach, "Print the run's address, and go on in the background");
  line.flag("--dry-run", dry_run, "Say what would run and why, and run nothing");
}

void RunOptions::declare_for_flow(CommandLine& line) {
  // `sort_arguments` takes every well-formed one out.
  const auto malformed = [](const std::string&) { throw UsageError("write it as -p NAME=VALUE"); };
  line.option("-p,--param", "NAME=VALUE", malformed, "Set a parameter, whatever its name");
  line.option("--params", "FILE", into(parameter_files), "Read parameters from JSON or TOML");
  line.flag("--keep-going", keep_going, "After a failure, run all that does not depend on it");
  line.option("--gpu-on", "EXECUTOR", into(gpu_executor), "Where GPU steps run");
  declare_workers_and_json(line);
  declare_common(line);
}

void RunOptions::declare_workers_and_json(CommandLine& line) {
  line.option("--max-workers", "N", into(max_workers, 1),
              "The most tasks at once (default: one per core)");
  line.flag("--json", json, "Print the outcome as JSON, and tasks' output on standard error");
}

}  // namespace flowrun::cli
