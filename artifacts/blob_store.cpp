// Finding and reading blobs. blob_writing.cpp adds and frees them.

#include <fcntl.h>

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/support/error.hpp>

#include "buckets.hpp"
#include "seals.hpp"

namespace flowrun {

std::string blob_name(const Digest& digest) { return digest.hex().insert(2, "/"); }

LostBlob lost_blob(std::string_view where, std::string_view how) {
  return LostBlob(
      fmt::format("the stored file {} is {}; `resume` makes a lost result again", where, how));
}

BlobStore::BlobStore(const BlobLocation& location) : writes_elsewhere_(location.home.has_value()) {
  std::vector<BlobPlace> places = location.former;
  places.insert(places.begin(), {.address = location.folder});
  if (location.home) places.insert(places.begin(), *location.home);
  for (const BlobPlace& place : places) {
    if (!place.is_bucket()) folders_.emplace_back(place.address);
  }
  if (folders_.size() < places.size()) buckets_ = std::make_shared<Buckets>(location);
}

bool BlobStore::writes_to_bucket() const { return buckets_ && buckets_->has_home(); }

fs::path BlobStore::root() const {
  // The store's own folder is first in the list, or second if new blobs go to another folder.
  return folders_[writes_elsewhere_ && !writes_to_bucket() ? 1 : 0].parent_path();
}

void BlobStore::check_access() const {
  if (writes_to_bucket()) {
    buckets_->check_home();
  } else {
    create_folders(folders_.front());
  }
}

std::vector<fs::path> BlobStore::files_of(const Digest& digest) const {
  std::vector<fs::path> files;
  for (const fs::path& folder : folders_) {
    fs::path file = folder / blob_name(digest);
    if (std::error_code unreadable; fs::exists(file, unreadable)) files.push_back(std::move(file));
  }
  return files;
}

bool BlobStore::contains(const Digest& digest) const {
  if (is_marked_as_lost(digest)) return false;
  return !files_of(digest).empty() || (buckets_ && buckets_->contain(digest));
}

/// The file exists from when a blob is found lost until it is written again.
fs::path BlobStore::damage_mark(const Digest& digest) const {
  return root() / "damaged" / digest.hex();
}

/// Does nothing in a store that is read-only.
void BlobStore::mark_as_lost(const Digest& digest) const {
  const fs::path mark = damage_mark(digest);
  std::error_code ignored;
  fs::create_directory(mark.parent_path(), ignored);
  const Descriptor created(::open(mark.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666));
}

bool BlobStore::is_marked_as_lost(const Digest& digest) const {
  return fs::exists(damage_mark(digest));
}

bool BlobStore::has_lost_any() const {
  const fs::path marks = damage_mark({}).parent_path();
  return fs::exists(marks) && !fs::is_empty(marks);
}

fs::path BlobStore::fetch(const Digest& digest) const try {
  const std::vector<fs::path> files = files_of(digest);
  for (const fs::path& file : files) {
    if (is_sound(file, digest)) return file;
  }
  if (auto copy = buckets_ ? buckets_->fetch(digest) : std::nullopt) {
    return buckets_->hold(*std::move(copy));
  }
  if (!files.empty()) throw lost_blob(files.front().native(), "damaged");
  for (const fs::path& folder : folders_) {
    // Each outside folder lists the stores that use it, which an empty mount point does not.
    std::error_code unreadable;
    const bool is_there =
        folder.parent_path() == root() || fs::exists(folder / members_folder, unreadable);
    if (!is_there || (!fs::exists(folder / blob_name(digest), unreadable) && unreadable)) {
      throw Error(
          fmt::format("cannot find the stored file {}, and the folder {} is not there or cannot be "
                      "read. If it is gone for good, take it out of the store's places.json",
                      blob_name(digest), folder.native()));
    }
  }
  throw lost_blob(buckets_ ? buckets_->address_of(digest) : path_of(digest).native(), "missing");
} catch (const LostBlob&) {
  mark_as_lost(digest);
  throw;
}

void BlobStore::read(const Digest& digest, const ChunkHandler& handle) const try {
  const std::vector<fs::path> files = files_of(digest);
  if (files.size() == 1 && !buckets_) {  // There is no other copy to turn to, so one pass will do.
    if (!is_sound(files.front(), digest, handle))
      throw lost_blob(files.front().native(), "damaged");
    return;
  }
  const auto copy = files.empty() && buckets_ ? buckets_->fetch(digest) : std::nullopt;
  read_in_chunks(copy ? copy->path : fetch(digest), handle);
} catch (const LostBlob&) {
  mark_as_lost(digest);
  throw;
}

fs::path BlobStore::path_of(const Digest& digest) const {
  return folders_.front() / blob_name(digest);
}

}  // namespace flowrun
