#pragma once

#include "runtime/flow_source.hpp"

namespace flowrun::cli {

/// Replaces this process with `flowrun-web`, which is built on first use. Being apart, the server
/// and the page add nothing to the first build or to the start of other commands.
[[noreturn]] inline void become_web_helper(std::vector<std::string> arguments) {
  const Build build = Build::own();
  build.make("flowrun-web");
  arguments.insert(arguments.begin(), build.program("flowrun-web"));
  replace_process({.arguments = std::move(arguments)});
}

}  // namespace flowrun::cli
