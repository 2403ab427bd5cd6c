// Preloaded into a program, it counts the writes, syncs and renames that the program and all its
// descendants make under a folder, and makes one of them fail.
//
//   FAULT_FOLDER   the folder
//   FAULT_COUNTER  a file of eight bytes, which holds the count
//   FAULT_AT       which of them fails, from 1
//   FAULT          ENOSPC, EIO, short (half is written), death (half is written, then SIGKILL),
//                  full (ENOSPC for it and all that follow), or a name that starts with "power"
//                  (SIGKILL for it and all that follow)
//   FAULT_DISK     for a power cut: a folder that gets what each sync has made durable, as disk.hpp
//                  describes

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "disk.hpp"

namespace {

using flowrun::testing::Disk;
namespace fs = std::filesystem;

const char* setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::uint64_t count_one() {
  static auto* const count = [] {
    const int file = ::open(setting("FAULT_COUNTER"), O_RDWR | O_CLOEXEC);
    void* shared = ::mmap(nullptr, 8, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED) std::abort();
    ::close(file);
    return static_cast<std::uint64_t*>(shared);
  }();
  return ++std::atomic_ref(*count);
}

/// Empty if this operation is to succeed.
std::string_view fault_for(std::string_view path) {
  if (!path.starts_with(setting("FAULT_FOLDER"))) return "";
  const std::uint64_t number = count_one();
  const std::uint64_t chosen = std::strtoull(setting("FAULT_AT"), nullptr, 10);
  const std::string_view fault = setting("FAULT");
  if (fault.starts_with("power")) return number >= chosen ? "death" : "";
  return number == chosen || (fault == "full" && number > chosen) ? fault : "";
}

std::string_view fault_for(int descriptor) {
  std::array<char, 32> link{};
  std::array<char, 4096> path{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", descriptor);
  return ::readlink(link.data(), path.data(), path.size() - 1) > 0 ? fault_for(path.data()) : "";
}

/// Whether the call is to fail, with `errno` set.
bool fails(std::string_view fault) {
  if (fault == "death") std::raise(SIGKILL);
  if (fault.empty() || fault == "short") return false;
  errno = fault == "EIO" ? EIO : ENOSPC;
  return true;
}

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

int sync_or_fail(const char* name, int descriptor) {
  if (fails(fault_for(descriptor))) return -1;
  const std::string_view disk = setting("FAULT_DISK");
  if (!disk.empty()) {
    const fs::path path = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
    if (name == std::string_view("syncfs")) {
      Disk(disk).keep_all(setting("FAULT_FOLDER"));
    } else if (path.native().starts_with(setting("FAULT_FOLDER"))) {
      Disk(disk).keep(descriptor);
    }
  }
  return real<int(int)>(name)(descriptor);
}

ssize_t write_or_fail(int descriptor, std::size_t size, const auto& write) {
  const std::string_view fault = fault_for(descriptor);
  if (fault == "short") return write((size + 1) / 2);
  if (fault == "death") write(size / 2);
  return fails(fault) ? -1 : write(size);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names
extern "C" {

ssize_t write(int descriptor, const void* bytes, std::size_t size) {
  return write_or_fail(descriptor, size, [&](std::size_t part) {
    return real<decltype(write)>("write")(descriptor, bytes, part);
  });
}

ssize_t pwrite64(int descriptor, const void* bytes, std::size_t size, off64_t offset) {
  return write_or_fail(descriptor, size, [&](std::size_t part) {
    return real<decltype(pwrite64)>("pwrite64")(descriptor, bytes, part, offset);
  });
}

ssize_t pwrite(int descriptor, const void* bytes, std::size_t size, off_t offset) {
  return pwrite64(descriptor, bytes, size, offset);
}

int fsync(int descriptor) { return sync_or_fail("fsync", descriptor); }
int fdatasync(int descriptor) { return sync_or_fail("fdatasync", descriptor); }
int syncfs(int descriptor) noexcept { return sync_or_fail("syncfs", descriptor); }

int rename(const char* from, const char* to) noexcept {
  return fails(fault_for(to)) ? -1 : real<int(const char*, const char*)>("rename")(from, to);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
