#pragma once

#include <flowrun/support/files.hpp>

// How a flow's executable and the flowrun program find and know each other.

namespace flowrun {

/// The one that started this program, else the one beside it, else the one on PATH.
fs::path find_coordinator();

/// A flow with this parameter is an ordinary program that makes remote calls. `flowrun run` starts
/// its `main`, unless given the flag.
inline constexpr const char* remote_function_parameter = "remote-function";
inline constexpr const char* remote_call_flag = "--remote-call";

}  // namespace flowrun
