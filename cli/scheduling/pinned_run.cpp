#include "scheduling/pinned_run.hpp"

#include <unistd.h>

#include <fmt/format.h>

#include <flowrun/support/linux.hpp>
#include <flowrun/support/text.hpp>

#include "runtime/parameters.hpp"
#include "runtime/runtime.hpp"
#include "runtime/secrets.hpp"

namespace flowrun::cli {
namespace {

/// They say where programs, settings and data are. Any other variable might be a secret.
constexpr std::string_view pinned_variables =
    "HOME USER LOGNAME PATH LD_LIBRARY_PATH LANG LC_ALL TZ XDG_CACHE_HOME XDG_CONFIG_HOME "
    "PYTHONPATH VIRTUAL_ENV CONDA_PREFIX CONDA_EXE MAMBA_ROOT_PREFIX CUDA_VISIBLE_DEVICES "
    "KUBECONFIG "
    "AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION AWS_ENDPOINT_URL AWS_ENDPOINT_URL_S3 "
    "AWS_EC2_METADATA_DISABLED FLOWRUN_COMMAND FLOWRUN_CONFIG FLOWRUN_DATA FLOWRUN_DATA_SOURCES "
    "FLOWRUN_GPUS FLOWRUN_GPU_LEASES FLOWRUN_PYTHON";

std::map<std::string, std::string> variables_after(const std::string& setup,
                                                   const RunRequest& request) {
  const Surroundings surroundings(request);
  const MemoryFile printed;
  const auto [status, listing] = run_and_capture(
      {.arguments = {"bash", "-c", "set -ae; { " + setup + "\n} >&2 </dev/null; env -0"},
       .descriptors = {{STDERR_FILENO, printed.descriptor.get()}}});
  if (!status.ok()) {
    throw UsageError(fmt::format("its --setup {}: {}", status.describe(),
                                 one_line(trim(read_file(printed.path())), 300)));
  }
  std::map<std::string, std::string> variables;
  for (const std::string& entry : split(listing, '\0')) {
    if (const std::size_t equals = entry.find('='); equals != std::string::npos)
      variables[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  return variables;
}

}  // namespace

Schedule::Launch pin(RunRequest request, const Plan& plan, const std::string& setup) {
  if (std::ranges::any_of(request.overrides, sets_credential)) {
    throw UsageError(
        "--with would store a credential; have --setup set it, and write --with secret=NAME");
  }
  const std::vector<std::string> names = split(pinned_variables, ' ');
  std::erase_if(request.variables,
                [&](const auto& each) { return std::ranges::count(names, each.first) == 0; });
  for (GivenParameter& given : request.parameters) {
    const Plan::Parameter* parameter = plan.find_parameter(given.name);
    if (given.text && names_value_file(*given.text, plan.values[parameter->value].type))
      given.text = read_text_file(given.text->substr(1));
  }
  std::vector<std::string> texts(request.parameter_files.size());
  std::ranges::transform(request.parameter_files, texts.begin(), read_text_file);
  return {std::move(request), std::move(texts), setup};
}

PinnedRun::PinnedRun(const Schedule& schedule, const StoreFolder& store)
    : options{schedule.launch.request} {
  if (!fs::is_directory(options.folder))
    throw UsageError(fmt::format("its folder {} is gone", options.folder));
  options.pinned_program = store.program(schedule.code);
  options.variables["FLOWRUN_STORE"] = store.root();
  if (!schedule.launch.setup.empty())
    options.variables = variables_after(schedule.launch.setup, options);
  for (std::size_t i = 0; std::string& file : options.parameter_files) {
    file =
        parameter_files_.path() / fmt::format("{}-{}", i + 1, fs::path(file).filename().native());
    write_file(file, schedule.launch.parameter_texts.at(i++));
  }
}

}  // namespace flowrun::cli
