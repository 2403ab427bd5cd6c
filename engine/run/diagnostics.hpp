#pragma once

#include <string_view>

namespace flowrun {

/// Logs a detail of the engine's work to standard error, if `FLOWRUN_LOG=debug`.
void diagnose(std::string_view message);

}  // namespace flowrun
