#include "code/code.hpp"

#include <fmt/format.h>

namespace flowrun {

Digest Code::fingerprint() const {
  Hasher hasher;
  hasher.field(machine);
  for (const auto& [name, version] : files) hasher.field(name).field(version);
  return hasher.finish();
}

std::string version_of(const fs::path& file) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(file, error);
  if (error) return "";
  if (const auto bytes = size <= largest_code_file ? try_read_file(file) : std::nullopt)
    return Digest::of(*bytes).hex();
  const auto date = fs::last_write_time(file, error).time_since_epoch().count();
  return Digest::of(fmt::format("{} bytes at {}", size, date)).hex();
}

}  // namespace flowrun
