#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include <flowrun/support/digest.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/stamps.hpp>
#include <flowrun/support/units.hpp>

namespace flowrun {
namespace {

/// FAT and most of FUSE have no ctime, and in tmpfs a write through a memory map may not change it.
bool keeps_change_times(const fs::path& path) {
  // ext4, XFS, Btrfs, ZFS, F2FS, overlayfs, NFS, Lustre, GPFS, Ceph.
  constexpr std::array<std::uint32_t, 10> reliable{0xEF53,     0x58465342, 0x9123683E, 0x2FC12FC1,
                                                   0xF2F52010, 0x794C7630, 0x6969,     0x0BD00BD0,
                                                   0x47504653, 0x00C36400};
  struct statfs facts{};
  return ::statfs(path.c_str(), &facts) == 0 &&
         std::ranges::count(reliable, static_cast<std::uint32_t>(facts.f_type)) > 0;
}

/// A network file system is asked, whatever it remembers.
struct statx fresh_facts_of(const fs::path& file) {
  struct statx facts{};
  if (::statx(AT_FDCWD, file.c_str(), AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &facts) != 0)
    throw_system_error("examine", file.native());
  return facts;
}

double seconds_of(statx_timestamp time) {
  return static_cast<double>(time.tv_sec) + (time.tv_nsec / 1e9);
}

constexpr double longest_tick = 2;

}  // namespace

std::uint64_t Stamper::stamp(const fs::path& file) {
  const struct statx facts = fresh_facts_of(file);
  const std::uint64_t device = makedev(facts.stx_dev_major, facts.stx_dev_minor);
  const auto [is_reliable, is_new] = is_reliable_by_device_.try_emplace(device);
  if (is_new) is_reliable->second = keeps_change_times(file);
  if (!is_reliable->second) return no_stamp;

  const double tick = facts.stx_ctime.tv_nsec == 0 ? longest_tick : 0.02;
  last_tick_ends_ = std::max(last_tick_ends_, seconds_of(facts.stx_ctime) + tick);
  Hasher hasher;
  hasher.field(device).field(facts.stx_ino).field(facts.stx_size).field(facts.stx_mode);
  for (const statx_timestamp time : {facts.stx_ctime, facts.stx_mtime})
    hasher.field(static_cast<std::uint64_t>(time.tv_sec)).field(time.tv_nsec);
  return hasher.finish().prefix();
}

void Stamper::await_next_tick() const {
  std::this_thread::sleep_for(Seconds(std::min(last_tick_ends_ - unix_time(), longest_tick)));
}

// The kernel grants a read lease only then. Closing the file gives the lease back.
bool has_no_writer(const fs::path& file) {
  const Descriptor opened = open_file(file, O_RDONLY);
  ::fcntl(opened.get(), F_SETSIG, SIGURG);  // Unlike SIGIO, it ends no process.
  return ::fcntl(opened.get(), F_SETLEASE, F_RDLCK) == 0;
}

double change_time_of(const fs::path& file) { return seconds_of(fresh_facts_of(file).stx_ctime); }

}  // namespace flowrun
