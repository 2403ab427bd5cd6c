#pragma once

#include <cstdint>
#include <string>

namespace flowrun {

/// The coordinator of a run, identified well enough that no later process is taken for it.
struct Owner {
  std::string user{};
  std::string host{};
  /// The boot and the process namespace: where `process` has a meaning.
  std::string boot{};
  int process = 0;
  std::uint64_t process_start = 0;

  static Owner this_process();
};

/// A coordinator renews its heartbeat this often, in seconds.
inline constexpr double heartbeat_period = 10;

/// Asks the kernel if the owner is on this machine, and trusts a recent heartbeat if it is not.
bool is_alive(const Owner& owner, double heartbeat);

}  // namespace flowrun
