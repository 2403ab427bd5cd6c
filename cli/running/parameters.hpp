#pragma once

#include <flowrun/artifacts/store.hpp>

#include "catalog/records.hpp"
#include "executors/flow_program.hpp"
#include "running/flow_arguments.hpp"

namespace flowrun::cli {

using Parameters = std::map<std::string, ParameterRecord>;

/// Where a run's parameters come from, strongest first. The flow's defaults come last.
struct ParameterSources {
  std::vector<GivenParameter> flags{};
  /// A later file beats an earlier one.
  std::vector<std::string> files{};
  /// Those of the run that is resumed.
  Parameters inherited{};
};

/// Checks and stores a value for each of the flow's parameters. Throws `UsageError`.
Parameters resolve_parameters(FlowProgram& program, ArtifactStore& store,
                              const ParameterSources& sources);

/// The part of `--help` that lists a flow's parameters.
std::string describe_parameters(const Plan& plan);

}  // namespace flowrun::cli
