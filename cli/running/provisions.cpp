#include "running/provisions.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "conda/environments.hpp"
#include "conda/recipes.hpp"
#include "console.hpp"

namespace flowrun::cli {
namespace {

std::string recipe_called(const std::string& name,
                          const std::map<std::string, std::string>& earlier) {
  if (earlier.contains(name) && std::ranges::count(recipe_names(), name) == 0)
    return earlier.at(name);
  if (name != active_environment) return named_recipe(name);
  const auto folder = nonempty_variable("CONDA_PREFIX");
  if (!folder) throw UsageError("no conda environment is active");
  return recipe_of_environment(*folder);
}

bool has_libtorch_without_cuda(const fs::path& program) {
  const std::vector<fs::path> libraries = libraries_of(program);
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(libraries, [&](const fs::path& library) {
      return library.filename().native().starts_with(name);
    });
  };
  return has("libtorch_cpu.") && !has("libtorch_cuda.");
}

}  // namespace

void record_environments(Plan& plan, const std::map<std::string, std::string>& earlier) {
  for (const Plan::Node& node : plan.nodes) {
    const std::string& name = node.options.conda;
    if (!name.empty() && !plan.environments.contains(name))
      plan.environments[name] = recipe_called(name, earlier);
  }
}

void install_local_environments(Job& job) {
  for (const Plan::Node& node : job.plan.nodes) {
    const std::string& name = node.options.conda;
    if (name.empty() || node.is_remote() || job.activations.contains(name)) continue;
    const std::string& recipe = job.plan.environments.at(name);
    if (!is_installed(recipe, environment_folder()))
      tell(fmt::format("flowrun: installing the environment {} (only needed once)\n", name));
    job.activations[name] = activation_of(install_environment(recipe, environment_folder(), false));
  }
}

void provide_gpu_program(Job& job, const FlowSource& source, const StoreFolder& store) {
  const auto step = std::ranges::find_if(
      job.plan.nodes, [&](const Plan::Node& node) { return job.needs_cuda(node); });
  if (step == job.plan.nodes.end() || !has_libtorch_without_cuda(source.executable)) return;
  const std::optional<Build> build = Build::with_cuda();
  const std::optional<FlowSource> variant = build ? rebuild_in(*build, source) : std::nullopt;
  if (!variant) {
    throw UsageError(fmt::format(
        "step '{}' goes to a GPU on {}, but {} has a libtorch without CUDA; build it with one, or "
        "set allow_cpu = true for that executor",
        step->name, step->options.executor, source.executable.native()));
  }
  job.gpu_program = store.program(store.snapshot(variant->executable));
}

}  // namespace flowrun::cli
