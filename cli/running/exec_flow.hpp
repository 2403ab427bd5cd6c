#pragma once

#include "worker/failure.hpp"

// `flowrun exec` runs a flow like any other. Its executable is the flowrun program itself, and its
// parameters are `command`, `outputs` and `folder`.

namespace flowrun::cli {

inline constexpr const char* exec_flow_name = "exec";

int serve_exec_flow(int argc, char** argv);

/// The exit status that a shell would have seen, or 124 for a timeout.
int exec_status(const Failure& failure);

}  // namespace flowrun::cli
