#include "code/code.hpp"

#include <fmt/format.h>

#include <flowrun/artifacts/file.hpp>

namespace flowrun {

Digest Code::fingerprint() const {
  Hasher hasher;
  hasher.field(machine);
  for (const auto& [name, version] : files) hasher.field(name).field(version);
  return hasher.finish();
}

std::string version_of(const fs::path& file) {
  std::error_code error;
  if (fs::is_directory(file, error)) {
    Hasher hasher;
    for (const auto& [name, type] : list_folder(file)) {
      if (type != fs::file_type::regular) continue;
      const auto date = fs::last_write_time(file / name).time_since_epoch().count();
      hasher.field(name).field(fmt::format("{} bytes at {}", fs::file_size(file / name), date));
    }
    return hasher.finish().hex();
  }
  const std::uint64_t size = fs::file_size(file, error);
  if (error) return "";
  if (const auto bytes = size <= largest_code_file ? try_read_file(file) : std::nullopt)
    return Digest::of(*bytes).hex();
  const auto date = fs::last_write_time(file, error).time_since_epoch().count();
  return Digest::of(fmt::format("{} bytes at {}", size, date)).hex();
}

}  // namespace flowrun
