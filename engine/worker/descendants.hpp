#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun {

struct ProcessFacts {
  int parent = 0;
  bool is_zombie = false;
  /// In clock ticks since boot. With the id, it tells a process from any later one.
  std::uint64_t start_time = 0;
};

/// Nothing if there is no such process.
std::optional<ProcessFacts> examine_process(int id);

/// The children of a process, their children, and so on. Each comes after its parent.
std::vector<int> descendants(int of);

/// Whether this process's descendants together hold more than `limit` bytes that no file backs.
/// Pages that several share count once.
bool descendants_use_more_than(std::uint64_t limit);

/// The files that the process has open for writing.
std::vector<fs::path> files_written_by(int process);

/// How many processes the kernel has killed for lack of memory since boot.
std::uint64_t out_of_memory_kills();

}  // namespace flowrun
