#pragma once

#include <deque>

#include <flowrun/artifacts/blob_folder.hpp>
#include <flowrun/artifacts/bucket_client.hpp>
#include <flowrun/support/digest.hpp>
#include <flowrun/support/files.hpp>

namespace flowrun {

/// `how` is "missing" or "damaged".
LostBlob lost_blob(std::string_view where, std::string_view how);

/// A file of the cache, which no process evicts while this object lives.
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
  /// Returns nothing if the cache lacks the blob. A damaged copy is removed.
  std::optional<PinnedFile> find(const Digest& digest) const;
  /// An empty file to download into. One that is abandoned is evicted like any other.
  PinnedFile new_file() const;
  /// Takes over a file on the same file system, and makes room for it.
  PinnedFile add(const Digest& digest, const fs::path& file) const;
  /// Evicts the files that were kept beyond the limit only by pins that are now gone.
  void trim() const;

 private:
  Descriptor lock_usage() const;
  void account(const Descriptor& usage, std::uint64_t added) const;
  /// Returns how many bytes are left.
  std::uint64_t evict() const;

  fs::path folder_;
  std::uint64_t limit_;
};

/// The buckets of one store, behind their local cache. Threads may share it.
class Buckets {
 public:
  /// The location must name a bucket.
  explicit Buckets(const BlobLocation& location);
  Buckets(const Buckets&) = delete;
  Buckets& operator=(const Buckets&) = delete;
  ~Buckets();

  /// Whether new blobs go to a bucket. The four functions that follow need that.
  bool has_home() const { return has_home_; }
  void check_home();
  /// The result must not outlive this object.
  std::unique_ptr<BlobFolder> home();
  bool home_contains(const Digest& digest) { return ask_home(BucketRequest::Verb::find, digest); }
  /// Returns once the bucket has the blob. The file is taken over.
  void add(const Digest& digest, const fs::path& file, bool was_damaged);

  bool contain(const Digest& digest);
  /// Returns a sound local copy, or nothing if no bucket has the blob. Throws if a bucket cannot be
  /// asked, and throws `LostBlob` if the blob is damaged.
  std::optional<PinnedFile> fetch(const Digest& digest);
  /// Keeps the copy pinned until `most_held` later copies have been held.
  fs::path hold(PinnedFile copy);

  /// The blob's address in the first bucket, for messages.
  std::string address_of(const Digest& digest) const;

 private:
  static constexpr std::size_t most_held = 16;

  /// False if there is no such object. Waits for the server, and throws any error.
  bool ask_home(BucketRequest::Verb verb, const Digest& digest, const fs::path& file = {});

  bool has_home_;
  BucketAccess access_;
  /// The home comes first.
  std::deque<BucketClient> clients_;
  BlobCache cache_;
  std::mutex held_mutex_;
  std::deque<PinnedFile> held_;
};

}  // namespace flowrun
