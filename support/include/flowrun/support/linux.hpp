#pragma once

// Internal to flowrun: any release may change what is here.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

// What flowrun asks of Linux alone: /proc, and control over processes.

namespace flowrun {

struct ProcessFacts {
  int parent = 0;
  std::string name{};
  bool is_zombie = false;
  bool is_suspended = false;
  /// In clock ticks since boot. With the id, it tells a process from any later one.
  std::uint64_t start_time = 0;
};

/// Nothing if there is no such process.
std::optional<ProcessFacts> examine_process(int id);

/// The children of a process, their children, and so on. Each comes after its parent.
std::vector<int> descendants(int of);

/// Whether the descendants of a process together hold more than `limit` bytes that no file backs.
/// Pages that several share count once.
bool descendants_use_more_than(int of, std::uint64_t limit);

/// The files that the process has open for writing.
std::vector<fs::path> files_written_by(int process);

/// How many processes the kernel has killed for lack of memory since boot.
std::uint64_t out_of_memory_kills();

/// The process that has a write lock on the file, if this machine can see it.
std::optional<int> holder_of_lock(const fs::path& file);
/// "process 12 (flowrun), which is suspended". Nothing stands for a process that cannot be seen.
std::string describe_process(std::optional<int> id);

/// The boot and the process namespace, within which a process id has a meaning.
const std::string& this_boot();
bool has_one_thread();
int allowed_cores();

/// From now on, descendants whose parent ends become this process's children.
void adopt_orphans();
void signal_when_parent_dies(int signal);
/// The name that `ps` and `pkill` see.
void name_this_process(const std::string& name);

/// Creates the folder if need be. If it is, or is made in, a folder that its group shares, and the
/// group may read it, then the group may write to all that is made in it, whatever the maker's
/// umask. That takes a file system with ACLs, and a folder that has no default ACL yet.
void create_for_group(const fs::path& folder);

/// A file with no name, for what a child reads or writes.
struct MemoryFile {
  MemoryFile();
  /// The descriptor is left at the start of the content.
  explicit MemoryFile(std::string_view content);
  /// A path that opens the file from its start, in any of the user's processes, while this object
  /// lives.
  fs::path path() const;

  Descriptor descriptor;
};

}  // namespace flowrun
