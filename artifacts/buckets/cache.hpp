#pragma once

#include <flowrun/support/digest.hpp>
#include <flowrun/support/files.hpp>

namespace flowrun {

/// A file of the cache, which no process evicts while this lives.
struct PinnedFile {
  fs::path path;
  Descriptor pin;
};

/// A folder of expendable copies of blobs, shared by many processes. The least recently used go
/// first. It exceeds its limit only by what is pinned.
///
/// A pin is a shared lock on the file, and a use sets its modification time. The file `usage` holds
/// a running total, so that the folder is listed only when it is full; its lock guards all changes.
class BlobCache {
 public:
  BlobCache(fs::path folder, std::uint64_t limit) : folder_(std::move(folder)), limit_(limit) {}

  bool contains(const Digest& digest) const;
  /// Nothing if it is absent. A damaged copy is removed.
  std::optional<PinnedFile> find(const Digest& digest) const;
  /// An empty file to download into. One that is abandoned is evicted like any other.
  PinnedFile new_file() const;
  /// Takes over a file on the same file system, and makes room for it.
  PinnedFile add(const Digest& digest, const fs::path& file) const;
  /// Evicts what was over the limit but pinned, if it no longer is.
  void trim() const;

 private:
  Descriptor lock_usage() const;
  void account(const Descriptor& usage, std::uint64_t added) const;
  /// Returns how many bytes are left.
  std::uint64_t evict() const;

  fs::path folder_;
  std::uint64_t limit_;
};

}  // namespace flowrun
