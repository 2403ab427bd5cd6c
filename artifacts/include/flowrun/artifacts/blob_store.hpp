#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <flowrun/artifacts/fields.hpp>
#include <flowrun/support/digest.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/files.hpp>

// Internal to flowrun: any release may change what is here.

namespace flowrun {

/// A blob is known to be missing or damaged, as opposed to out of reach.
class LostBlob : public Error {
 public:
  using Error::Error;
};

/// A folder beside the blobs of a bucket or an outside folder, listing the stores that use them.
inline constexpr std::string_view members_folder = "stores/";

/// A blob's path within a folder, or its key within a bucket's prefix.
std::string blob_name(const Digest& digest);

/// A place outside a store that holds blobs.
struct BlobPlace {
  /// "s3://BUCKET/PREFIX", or the absolute path of a folder.
  std::string address{};
  /// Empty for what the AWS configuration says.
  std::string endpoint{};
  std::string region{};

  bool is_bucket() const { return address.starts_with("s3://"); }

  bool operator==(const BlobPlace&) const = default;
  FLOWRUN_FIELDS(address, endpoint, region)
};

/// How buckets are reached.
struct BucketAccess {
  /// flowrun-s3, which keeps the S3 library out of every other process.
  fs::path program{};
  /// The folder for local copies. It holds nothing that is not in a bucket too.
  fs::path cache{};
  std::uint64_t cache_bytes = 0;
  /// How long to keep trying a server that does not answer.
  std::int64_t patience_milliseconds = 0;

  FLOWRUN_FIELDS(program, cache, cache_bytes, patience_milliseconds)
};

/// All that a process needs to know to reach a store's blobs.
struct BlobLocation {
  /// The store's own folder of blobs.
  fs::path folder{};
  /// Where new blobs go, if not to `folder`.
  std::optional<BlobPlace> home{};
  /// The places where new blobs went at other times. These are only read.
  std::vector<BlobPlace> former{};
  BucketAccess access{};

  FLOWRUN_FIELDS(folder, home, former, access)
};

/// How writers keep `gc` from removing content that the catalog does not name yet. A new file in
/// the store's own folders is protected by its time. Any other content is claimed before it is
/// looked for or sent: a claim is an empty file, whose time counts instead.
class BlobClaims {
 public:
  explicit BlobClaims(const fs::path& store) : folder_(store / "claims") {}

  /// Claims are recorded only once this has been called for the store.
  void enable() const;
  void add(const Digest& digest) const;
  /// Holds new claims back while the descriptor is open, so that a file can be judged and removed.
  [[nodiscard]] Descriptor block() const { return lock_file(lock()); }
  /// Waits until nobody blocks claims, and keeps `block` waiting until the descriptor is closed.
  Descriptor wait_for_turn() const;

  /// Each claim in this folder is named by its blob's digest.
  const fs::path& folder() const { return folder_; }

 private:
  fs::path lock() const { return folder_ / "lock"; }

  fs::path folder_;
};

class Buckets;

/// Immutable files named by their digests, in folders and S3 buckets. Many processes and threads
/// may use them at once. A store and its copies make one request of S3 at a time.
class BlobStore {
 public:
  explicit BlobStore(fs::path folder) : folders_{std::move(folder)} {}
  explicit BlobStore(const BlobLocation& location);

  /// Throws unless the place for new blobs can be reached. A folder is created if need be.
  void check_access() const;

  /// Whether the blob exists, sound or not. A former bucket that cannot be asked counts as empty.
  bool contains(const Digest& digest) const;
  /// Whether the blob was found damaged or missing, and has not been written since.
  bool is_marked_as_lost(const Digest& digest) const;

  /// The blob's file, checked against its digest. Throws if it is missing or damaged. A copy from
  /// a bucket stays until this store has fetched 16 more, or is gone.
  fs::path fetch(const Digest& digest) const;
  /// May read and check in one pass, so damage may only be reported after the last piece.
  void read(const Digest& digest, const ChunkHandler& handle) const;

  /// The path that the blob has if it was written to the current folder.
  fs::path path_of(const Digest& digest) const;

 private:
  friend class BlobWriter;

  bool writes_to_bucket() const;
  fs::path root() const;
  std::vector<fs::path> files_of(const Digest& digest) const;

  /// New blobs go to the first folder, unless they go to a bucket.
  std::vector<fs::path> folders_;
  bool writes_elsewhere_ = false;
  /// Null if the store has no buckets.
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
