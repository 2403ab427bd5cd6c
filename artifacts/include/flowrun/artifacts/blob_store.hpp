#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <flowrun/artifacts/blob_claims.hpp>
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

class Buckets;
class SharedPlace;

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
  /// Stands in for adding a blob that is there already. If this gives false, add it.
  bool adopt(const Digest& digest) const;
  /// Keeps the blob from being freed before the catalog names it.
  void claim(const Digest& digest) const { claims().add(digest); }
  /// Whether the blob was found damaged or missing, and has not been written since.
  bool is_marked_as_lost(const Digest& digest) const;
  bool has_lost_any() const;

  /// The blob's file, checked for damage. Throws if it is missing or damaged. A copy from a bucket
  /// stays until this store has fetched 16 more, or is gone.
  fs::path fetch(const Digest& digest) const;
  /// May read and check in one pass, so damage may only be reported after the last piece.
  void read(const Digest& digest, const ChunkHandler& handle) const;

  // These return once the blobs are durable. `staging` is as for a `BlobWriter`.
  /// Adds many small blobs, which are given by their digests, with a few syncs in all.
  void add_all(const std::map<Digest, std::string>& blobs, const fs::path& staging) const;
  /// Makes the file itself a blob, which leaves it read-only. Nothing may write to it again.
  Digest add_without_copying(const fs::path& file, const fs::path& staging) const;

  /// Removes those of the blobs that are the owner's alone.
  void free(const BlobOwner& owner, const std::set<Digest>& digests) const;

  /// The path that the blob has if it was written to the current folder.
  fs::path path_of(const Digest& digest) const;

 private:
  friend class BlobWriter;

  /// A whole blob in the staging folder, which may not be synced yet.
  struct Staged {
    Digest digest;
    fs::path file;
  };

  bool writes_to_bucket() const;
  fs::path root() const;
  BlobClaims claims() const { return BlobClaims(root()); }
  SharedPlace shared_home() const;
  fs::path damage_mark(const Digest& digest) const;
  void mark_as_lost(const Digest& digest) const;
  std::vector<fs::path> files_of(const Digest& digest) const;
  bool is_at_home(const Digest& digest) const;
  /// Claims the blob, or takes a deed on it for the current owner. `was_there` saves a look at
  /// home.
  void hold(const Digest& digest, std::optional<bool> was_there = {}) const;
  void admit(std::span<const Staged> blobs) const;
  void move_into_folder(std::span<const Staged> blobs) const;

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
  PendingFile file_;
  Hasher hasher_;
  Checksum checksum_;
};

}  // namespace flowrun
