#pragma once

#include <string>
#include <vector>

#include "running/build.hpp"

namespace flowrun::cli {

struct ShippedFlow {
  std::string name;
  std::string summary;
};
std::vector<ShippedFlow> shipped_flows();
std::vector<std::string> shipped_flow_names();

/// A flow that is built and up to date.
struct FlowSource {
  /// Finds it again from any folder.
  std::string reference;
  fs::path executable;
};

/// Whether the word is a shipped flow's name, or is meant as a path.
bool names_flow(const std::string& word);
/// Takes a shipped flow's name, an executable or a C++ file, and builds it if need be.
FlowSource find_flow(const std::string& word);
/// The flow behind one of flowrun's own commands, such as "exec".
std::optional<FlowSource> built_in_flow(const std::string& name);
/// Where the flow with this reference is or was. Nothing is built.
fs::path expected_executable(const std::string& reference);

/// The same flow from another build, unless it was given as an executable.
std::optional<FlowSource> rebuild_in(const Build& build, const FlowSource& source);

}  // namespace flowrun::cli
