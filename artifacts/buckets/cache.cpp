#include "cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <vector>

#include "../blob_files.hpp"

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
  if (Digest::of_file(copy.path) == digest) return copy;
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

}  // namespace flowrun
