#include "running/run_options.hpp"

#include <cmath>

namespace flowrun::cli {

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
  line.option("--seed", "N", into(seed, 0), "What every task's seed follows from (default: 0)");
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
  // `sort_arguments` takes every well-formed one out.
  const auto malformed = [](const std::string&) { throw UsageError("write it as -p NAME=VALUE"); };
  line.group("Flow options");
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
