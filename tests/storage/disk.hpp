#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <string>

namespace flowrun::testing {

/// What a disk would hold after a power cut, if it kept no more than POSIX promises: each file's
/// bytes as they were when the file was last synced, and each folder's names likewise. Both are
/// records in one folder, named after their inodes.
class Disk {
 public:
  explicit Disk(std::filesystem::path records) : records_(std::move(records)) {}

  /// Opens no file, since closing one would drop the process's locks on it.
  void keep(int descriptor) const {
    const std::filesystem::path path = "/proc/self/fd/" + std::to_string(descriptor);
    std::ostringstream record;
    if (std::filesystem::is_directory(path)) {
      for (const auto& entry : std::filesystem::directory_iterator(path))
        record << std::quoted(entry.path().filename().native()) << ' ' << describe(entry) << '\n';
    } else if ((::fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_WRONLY) {
      record << std::ifstream(path).rdbuf();  // No such file is locked.
    } else {
      std::array<char, 1 << 16> buffer{};
      for (ssize_t count = 0;
           (count = ::pread(descriptor, buffer.data(), buffer.size(), record.tellp())) > 0;)
        record.write(buffer.data(), count);
    }
    const std::filesystem::path unfinished = records_ / std::to_string(::syscall(SYS_gettid));
    std::ofstream(unfinished) << record.str();
    std::filesystem::rename(unfinished, records_ / inode_of(path));
  }

  /// Leaves out the catalog, which has to sync itself.
  void keep_all(const std::filesystem::path& path) const {
    if (path.filename().native().starts_with("catalog.")) return;
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) return;
    keep(descriptor);
    ::close(descriptor);
    for (std::error_code no_folder;
         const auto& entry : std::filesystem::directory_iterator(path, no_folder))
      keep_all(entry);
  }

  /// Makes `copy` what is left of the folder. With `keeps_names`, the disk has written every change
  /// of a name by itself, as it may, but still no bytes.
  void recover(const std::filesystem::path& folder, const std::filesystem::path& copy,
               bool keeps_names) const {
    if (keeps_names) {
      for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
        if (entry.is_directory()) keep_folder(entry);
      }
      keep_folder(folder);
    }
    recover_folder(inode_of(folder), copy);
  }

 private:
  /// With the time of its birth, since a number is soon used again.
  static std::string inode_of(const std::filesystem::path& path) {
    struct statx facts{};
    ::statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &facts);
    return std::to_string(facts.stx_ino) + "-" + std::to_string(facts.stx_btime.tv_nsec);
  }

  static std::string describe(const std::filesystem::directory_entry& entry) {
    std::error_code gone;
    return (entry.is_directory(gone) && !entry.is_symlink(gone) ? "d " : "f ") + inode_of(entry);
  }

  void keep_folder(const std::filesystem::path& folder) const {
    const int descriptor = ::open(folder.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) keep(descriptor);
    ::close(descriptor);
  }

  void recover_folder(const std::string& inode, const std::filesystem::path& copy) const {
    std::filesystem::create_directory(copy);
    std::ifstream names(records_ / inode);
    std::string name;
    std::string child;
    for (char kind = 0; names >> std::quoted(name) >> kind >> child;) {
      if (kind == 'd') {
        recover_folder(child, copy / name);
        continue;
      }
      std::ofstream(copy / name) << std::ifstream(records_ / child).rdbuf();
      std::filesystem::permissions(copy / name, std::filesystem::perms::owner_all);
    }
  }

  std::filesystem::path records_;
};

}  // namespace flowrun::testing
