#pragma once

namespace flowrun::cli {

/// From now on Ctrl-C, SIGTERM and a hang-up are only counted, and a closed pipe is an error like
/// any other instead of the program's death.
void catch_interrupts();
int interrupt_count();

inline constexpr int interrupted_status = 130;

}  // namespace flowrun::cli
