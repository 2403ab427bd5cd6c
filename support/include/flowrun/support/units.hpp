#pragma once

// Internal to flowrun, but for `Seconds`: any release may change the rest.

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace flowrun {

using Seconds = std::chrono::duration<double>;

/// Seconds since 1970, by the wall clock.
inline double unix_time() {
  return Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// Reads "90", "1.5s", "250ms", "2h" or "1h30m". A bare number is seconds. Throws `UsageError`.
std::chrono::milliseconds parse_duration(std::string_view text);
/// Reads "512MiB", "4G" (binary), "4GB" (decimal) or a number of bytes. Throws `UsageError`.
std::uint64_t parse_size(std::string_view text);

/// "12ms", "4.2s", "3m05s", "2h10m".
std::string format_duration(Seconds duration);
/// "512 B", "1.5 GiB".
std::string format_size(std::uint64_t bytes);

}  // namespace flowrun
