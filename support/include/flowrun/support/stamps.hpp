#pragma once

// Internal to flowrun: any release may change what is here.

#include <cstdint>
#include <map>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// Tells whether files have changed, without reading them. A stamp holds a file's inode and its
/// ctime, which every write advances and no program can set back.
class Stamper {
 public:
  /// Stands for a file whose changes might not show.
  static constexpr std::uint64_t no_stamp = 0;

  /// Follows links.
  std::uint64_t stamp(const fs::path& file);
  /// Times are coarse. Any write after this call returns changes the stamps that were taken.
  void await_next_tick() const;

 private:
  std::map<std::uint64_t, bool> is_reliable_by_device_;
  /// In seconds since 1970.
  double last_tick_ends_ = 0;
};

/// Whether the file is known to be open for writing in no process. Only its owner can find out.
bool has_no_writer(const fs::path& file);

/// When the file's content or facts last changed, in seconds since 1970.
double change_time_of(const fs::path& file);

}  // namespace flowrun
