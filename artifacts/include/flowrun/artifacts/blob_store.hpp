#pragma once

// Internal to flowrun: any release may change what is here.

#include <memory>

#include <flowrun/artifacts/blob_location.hpp>
#include <flowrun/support/digest.hpp>

namespace flowrun {

class Buckets;

/// Immutable files named by their digests, in folders and S3 buckets. Many processes and threads
/// may use them at once. A store and its copies make one request of S3 at a time.
class BlobStore {
 public:
  explicit BlobStore(fs::path folder) : folders_{std::move(folder)} {}
  explicit BlobStore(const BlobLocation& location);

  /// Throws unless the place for new blobs can be reached. A folder is created if need be.
  void check_access() const;

  /// Whether it is there, sound or not. A former bucket that cannot be asked counts as empty.
  bool contains(const Digest& digest) const;
  /// Whether it was found damaged or missing, and has not been written since.
  bool is_marked_as_lost(const Digest& digest) const;

  /// The blob's file, checked against its digest. Throws if it is missing or damaged. A copy from
  /// a bucket stays until this store has fetched 16 more, or is gone.
  fs::path fetch(const Digest& digest) const;
  /// May read and check in one pass, so damage may only be reported after the last piece.
  void read(const Digest& digest, const ChunkHandler& handle) const;

  /// Where the blob is if it was written to a folder, and to the current one.
  fs::path path_of(const Digest& digest) const;

 private:
  friend class BlobWriter;

  bool writes_to_bucket() const;
  /// The folder of the store itself.
  fs::path root() const;
  std::vector<fs::path> files_of(const Digest& digest) const;

  /// New blobs go to the first, unless they go to a bucket.
  std::vector<fs::path> folders_;
  bool writes_elsewhere_ = false;
  /// Null if there are none.
  std::shared_ptr<Buckets> buckets_;
};

/// Adds one blob to a store. Nothing shows there unless `commit` succeeds.
class BlobWriter {
 public:
  /// `staging` holds the unfinished file. It is created if need be, and must be on the file system
  /// of the store's own folder.
  BlobWriter(const BlobStore& store, const fs::path& staging);

  void write(std::string_view bytes);
  /// Returns once the blob is durable. A damaged copy in the store is replaced.
  Digest commit();

 private:
  const BlobStore* store_;
  fs::path staging_;
  PendingFile file_;
  Hasher hasher_;
};

}  // namespace flowrun
