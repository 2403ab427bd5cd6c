#pragma once

namespace flowrun::cli {

/// From now on Ctrl-C, SIGTERM and a hang-up are only counted, and a closed pipe is an error like
/// any other instead of the program's death.
void catch_interrupts();
int interrupt_count();

/// From now on a hang-up reaches neither this process nor the programs that it starts.
void outlive_terminal();
/// For when standard output cannot be written: whether a closed terminal or a dropped login is why.
bool has_lost_terminal();

inline constexpr int interrupted_status = 130;

}  // namespace flowrun::cli
