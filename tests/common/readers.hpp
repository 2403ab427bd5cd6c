#pragma once

#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>

// PyTorch, NumPy, safetensors and TensorBoard, from tests/environment-readers.yml.
// FLOWRUN_READERS names the folder where that environment is installed.

/// Begins a test that calls `run_python`. Without the readers it is skipped, or fails if CI is set.
#define REQUIRE_READERS()                                                                     \
  if (!::flowrun::nonempty_variable("FLOWRUN_READERS")) {                                     \
    ASSERT_FALSE(::flowrun::nonempty_variable("CI")) << "CI must set FLOWRUN_READERS";        \
    GTEST_SKIP() << "FLOWRUN_READERS is not set; tests/run installs the readers and sets it"; \
  }                                                                                           \
  static_assert(true)

namespace flowrun::testing {

/// Runs a script with the readers' Python, and returns its standard output. Throws if it fails; its
/// standard error is the test's.
inline std::string run_python(const fs::path& script,
                              const std::vector<std::string>& arguments = {}) {
  const fs::path python = fs::path(nonempty_variable("FLOWRUN_READERS").value()) / "bin/python";
  // -I ignores the user's own packages and PYTHON* variables.
  Command command{.arguments = {python, "-I", script}, .descriptors = {{2, 2}}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  const Captured result = run_and_capture(command);
  if (!result.status.ok()) {
    throw Error(script.native() + " " + result.status.describe() + "\n" + result.output);
  }
  return result.output;
}

}  // namespace flowrun::testing
