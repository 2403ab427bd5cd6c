#include "buckets.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <vector>

#include "seals.hpp"

namespace flowrun {
namespace {

constexpr std::string_view usage_name = "usage";

/// The cache's lock must be held, so that no eviction is under way.
PinnedFile pinned(const fs::path& path) {
  Descriptor file = open_file(path, O_RDONLY);
  if (::flock(file.get(), LOCK_SH) != 0) throw_system_error("lock", path.native());
  std::error_code not_ours;
  fs::last_write_time(path, fs::file_time_type::clock::now(), not_ours);
  return {path, std::move(file)};
}

bool remove_unless_pinned(const fs::path& path) {
  // NFS grants an exclusive lock only on a file that is open for writing.
  Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!file) file = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && ::flock(file.get(), LOCK_EX | LOCK_NB) == 0 && ::unlink(path.c_str()) == 0;
}

using Verb = BucketRequest::Verb;
using Outcome = BucketReply::Outcome;

std::string object_address(const BucketClient& client, const Digest& digest) {
  return client.place().address + "/" + blob_name(digest);
}

}  // namespace

Descriptor BlobCache::lock_usage() const {
  fs::create_directories(folder_);
  return lock_file(folder_ / usage_name);
}

bool BlobCache::contains(const Digest& digest) const {
  return fs::exists(folder_ / blob_name(digest));
}

std::optional<PinnedFile> BlobCache::find(const Digest& digest) const {
  Descriptor usage = lock_usage();
  if (!contains(digest)) return std::nullopt;
  PinnedFile copy = pinned(folder_ / blob_name(digest));
  usage.close();
  if (is_sound(copy.path, digest)) return copy;
  usage = lock_usage();
  fs::remove(copy.path);
  return std::nullopt;
}

PinnedFile BlobCache::new_file() const {
  const Descriptor usage = lock_usage();
  std::string path = folder_ / "incoming-XXXXXX";
  if (!Descriptor(::mkostemp(path.data(), O_CLOEXEC)))
    throw_system_error("create a file in", folder_.native());
  return pinned(path);
}

PinnedFile BlobCache::add(const Digest& digest, const fs::path& file) const {
  const fs::path path = folder_ / blob_name(digest);
  const Descriptor usage = lock_usage();
  // Another process may have been quicker, and its pin would not carry over to a replacement.
  if (fs::exists(path)) {
    fs::remove(file);
    return pinned(path);
  }
  fs::permissions(file, fs::status(folder_ / usage_name).permissions());
  fs::create_directories(path.parent_path());
  fs::rename(file, path);
  PinnedFile copy = pinned(path);
  account(usage, fs::file_size(path));
  return copy;
}

void BlobCache::trim() const {
  if (fs::exists(folder_)) account(lock_usage(), 0);
}

void BlobCache::account(const Descriptor& usage, std::uint64_t added) const {
  std::uint64_t total = 0;
  const bool is_known = ::pread(usage.get(), &total, sizeof total, 0) == sizeof total;
  total += added;
  if (!is_known || total > limit_) total = evict();
  if (::pwrite(usage.get(), &total, sizeof total, 0) != sizeof total)
    throw_system_error("write", (folder_ / usage_name).native());
}

std::uint64_t BlobCache::evict() const {
  struct Entry {
    fs::file_time_type used;
    std::uint64_t size;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::uint64_t total = 0;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder_)) {
    std::error_code no_file;
    Entry entry{file.last_write_time(no_file), file.file_size(no_file), file.path()};
    if (no_file || entry.path.filename() == usage_name) continue;
    total += entry.size;
    entries.push_back(std::move(entry));
  }
  if (total <= limit_) return total;

  // A tenth more than is needed, so that a full cache is not listed again for every blob.
  const std::uint64_t goal = limit_ - limit_ / 10;
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= goal) break;
    if (remove_unless_pinned(entry.path)) total -= entry.size;
  }
  return total;
}

Buckets::Buckets(const BlobLocation& location)
    : has_home_(location.home && location.home->is_bucket()),
      access_(location.access),
      cache_(location.access.cache, location.access.cache_bytes) {
  if (has_home_) clients_.emplace_back(*location.home, location.access.program);
  for (const BlobPlace& place : location.former) {
    if (place.is_bucket()) clients_.emplace_back(place, location.access.program);
  }
}

Buckets::~Buckets() {
  held_.clear();
  try {
    cache_.trim();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next user trims it
  }
}

bool Buckets::ask_home(Verb verb, const Digest& digest, const fs::path& file) {
  const BucketReply reply =
      clients_.front().ask({verb, blob_name(digest), file, access_.patience_milliseconds});
  if (!reply.error.empty()) throw Error(reply.error);
  return reply.outcome == Outcome::done;
}

void Buckets::check_home() { ask_home(Verb::find, Digest()); }

std::unique_ptr<BlobFolder> Buckets::home() {
  return BlobFolder::in_bucket({std::shared_ptr<void>(), &clients_.front()}, access_);
}

void Buckets::add(const Digest& digest, const fs::path& file, bool was_damaged) {
  // An object that is not in the cache is sent again, since nothing says that it is sound.
  const bool is_there = !was_damaged && cache_.find(digest) && ask_home(Verb::find, digest);
  if (!is_there) ask_home(Verb::upload, digest, file);
  cache_.add(digest, file);
}

bool Buckets::contain(const Digest& digest) {
  if (cache_.contains(digest) || (has_home_ && ask_home(Verb::find, digest))) return true;
  return std::any_of(clients_.begin() + (has_home_ ? 1 : 0), clients_.end(), [&](auto& former) {
    return former.ask({Verb::find, blob_name(digest)}).outcome == Outcome::done;
  });
}

std::optional<PinnedFile> Buckets::fetch(const Digest& digest) {
  if (auto copy = cache_.find(digest)) return copy;

  // Every bucket is tried once before any is waited for, so that a server that is gone for good
  // does not hold up blobs that another has.
  std::deque<std::pair<BucketClient*, std::int64_t>> tries;
  for (BucketClient& client : clients_) tries.emplace_back(&client, 0);
  const PinnedFile incoming = cache_.new_file();
  std::string problems;
  bool is_certain = true;
  for (; !tries.empty(); tries.pop_front()) {
    const auto [client, patience] = tries.front();
    BucketReply reply = client->ask({Verb::download, blob_name(digest), incoming.path, patience});
    if (reply.outcome == Outcome::done) {
      if (hash_and_seal(incoming.path) == digest) return cache_.add(digest, incoming.path);
      reply.error = lost_blob(object_address(*client, digest), "damaged").what();
    }
    if (reply.outcome == Outcome::unreachable && patience < access_.patience_milliseconds) {
      tries.emplace_back(client, access_.patience_milliseconds);
    } else if (!reply.error.empty()) {
      is_certain &= reply.outcome == Outcome::done;
      problems += (problems.empty() ? "" : "; and ") + reply.error;
    }
  }
  fs::remove(incoming.path);
  if (!is_certain) throw Error(problems);
  if (!problems.empty()) throw LostBlob(problems);
  return std::nullopt;
}

fs::path Buckets::hold(PinnedFile copy) {
  const std::scoped_lock lock(held_mutex_);
  if (held_.size() == most_held) held_.pop_front();
  return held_.emplace_back(std::move(copy)).path;
}

std::string Buckets::address_of(const Digest& digest) const {
  return object_address(clients_.front(), digest);
}

}  // namespace flowrun
