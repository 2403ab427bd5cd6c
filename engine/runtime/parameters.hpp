#pragma once

#include <flowrun/artifacts/document.hpp>
#include <flowrun/artifacts/store.hpp>

#include "execution/flow_server.hpp"
#include "model/records.hpp"
#include "model/run_request.hpp"

namespace flowrun {

/// An object from parameters' names to their values, read from JSON or TOML. Throws `UsageError`.
Document read_parameter_file(const fs::path& path);

/// Where a run's parameters come from, strongest first. The flow's defaults come last.
struct ParameterSources {
  std::vector<GivenParameter> flags{};
  /// A later file beats an earlier one.
  std::vector<std::string> files{};
  /// The parameters of the run that is resumed.
  Parameters inherited{};
  /// As in `RunRequest`. In an input's address, each of these runs is its flow's latest.
  std::string trigger{};
};

/// Checks and stores a value for each of the flow's parameters. Throws `UsageError`.
Parameters resolve_parameters(FlowServer& program, ArtifactStore& store,
                              const ParameterSources& sources);

/// Whether a parameter of this type takes the text for @FILE, and reads its value from that file.
bool names_value_file(const std::string& text, const std::string& type);

}  // namespace flowrun
