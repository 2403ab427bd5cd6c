#pragma once

#include <flowrun/support/digest.hpp>
#include <flowrun/support/files.hpp>

namespace flowrun {

/// All that a process needs to know to reach a store's blobs.
struct BlobLocation {
  fs::path folder{};

  void serialize(auto& archive) { archive(folder); }
};

/// A folder of immutable files named by their digests. Many processes may use it at once.
class BlobStore {
 public:
  explicit BlobStore(fs::path folder) : folder_(std::move(folder)) {}
  explicit BlobStore(const BlobLocation& location) : folder_(location.folder) {}

  /// Whether it is there, sound or not.
  bool contains(const Digest& digest) const { return fs::exists(path_of(digest)); }

  /// The blob's file, checked against its digest. Throws if it is missing or damaged.
  fs::path fetch(const Digest& digest) const;
  /// Reads and checks in one pass, so damage is only reported after the last piece.
  void read(const Digest& digest, const ChunkHandler& handle) const;

  fs::path path_of(const Digest& digest) const;

 private:
  fs::path folder_;
};

/// Adds one blob to a store. Nothing shows there unless `commit` succeeds.
class BlobWriter {
 public:
  /// `staging` holds the unfinished file. It is created if need be, on the store's file system.
  BlobWriter(const BlobStore& store, const fs::path& staging);

  void write(std::string_view bytes);
  /// Returns once the blob is durable. A damaged copy in the store is replaced.
  Digest commit();

 private:
  const BlobStore* store_;
  PendingFile file_;
  Hasher hasher_;
};

}  // namespace flowrun
