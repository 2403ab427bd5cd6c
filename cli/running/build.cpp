#include "running/build.hpp"

#include <flowrun/support/error.hpp>

namespace flowrun::cli {

Build Build::own() { return {this_program().parent_path().parent_path(), {}}; }

std::optional<Build> Build::with_cuda() {
  const auto folder = nonempty_variable("FLOWRUN_CUDA_BUILD");
  if (!folder) return std::nullopt;
  return Build(*folder, {{"FLOWRUN_VARIANT", "cuda"}});
}

void Build::make(const std::string& target) const {
  const auto builder = nonempty_variable("FLOWRUN_BUILDER");
  if (builder && !Process({.arguments = {*builder, target}, .environment = variant_}).wait().ok())
    throw Error("cannot build " + target);
}

}  // namespace flowrun::cli
