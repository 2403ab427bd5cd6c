#pragma once

// Internal to flowrun: any release may change what is here.

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace flowrun {

namespace fs = std::filesystem;

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  void close();

 private:
  int number_ = -1;
};

/// `open(2)`, closed on exec.
Descriptor open_file(const fs::path& path, int flags, unsigned mode = 0666);

/// Returns how many bytes were read, 0 at the end. `name` is for error messages.
std::size_t read_some(int descriptor, std::span<char> buffer, std::string_view name);
void write_all(int descriptor, std::string_view bytes, std::string_view name);

using ChunkHandler = std::function<void(std::string_view)>;
/// Can be interrupted between chunks.
void read_in_chunks(const fs::path& path, const ChunkHandler& handle);
std::string read_file(const fs::path& path);
/// Returns nothing if the file cannot be read, for whatever reason.
std::optional<std::string> try_read_file(const fs::path& path);
/// Drops a byte order mark. Throws `UsageError`, also if the file is not UTF-8 text.
std::string read_text_file(const fs::path& path);
/// Replaces the file atomically and durably.
void write_file(const fs::path& path, std::string_view bytes);

/// None if there is no such folder.
std::vector<fs::path> entries_of(const fs::path& folder);
/// The size of a file, or of all files under a folder. Links are not followed.
std::uint64_t bytes_under(const fs::path& path);
/// Removes a file or a folder, even one that a step has made read-only. Gives the error, if any.
std::error_code remove_whole(const fs::path& path);

/// Creates the folder and its missing parents so that they outlast a power cut.
void create_folders(const fs::path& folder);
/// Makes the folder's entries durable.
void sync_folder(const fs::path& folder);
/// Makes the files' content durable. They must be on one file system.
void sync_files(std::span<const fs::path> files);
/// Waits, as a `LockWait`, until `flock` grants the operation on the open file at `path`.
void wait_for_lock(const Descriptor& file, int operation, const fs::path& path);
/// Waits for an exclusive lock on the file, which is created if need be. Closing releases it.
[[nodiscard]] Descriptor lock_file(const fs::path& path);
bool is_on_network_file_system(const fs::path& path);

/// A file that appears whole, or not at all.
class PendingFile {
 public:
  /// `folder` must be on the file system of the final path.
  explicit PendingFile(const fs::path& folder, unsigned mode = 0666);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  /// Where the file is until it is renamed.
  const fs::path& path() const { return temporary_; }
  void write(std::string_view bytes);
  /// Syncs the file, renames it, and syncs its new folder.
  void commit(const fs::path& path);
  /// Only renames the file, for a copy that need not outlast a power cut.
  void publish(const fs::path& path);

 private:
  fs::path temporary_;
  Descriptor descriptor_;
};

/// A new folder, removed with all that it holds.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& parent = fs::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// A whole file mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

/// flowrun's folder in the user's XDG cache. It may not exist yet.
fs::path user_cache_folder();

}  // namespace flowrun
