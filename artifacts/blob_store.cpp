#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include <fmt/format.h>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/support/error.hpp>

#include "buckets.hpp"

namespace flowrun {
namespace {

fs::path created(const fs::path& folder) {
  fs::create_directories(folder);
  return folder;
}

std::optional<fs::path> first_sound(const std::vector<fs::path>& files, const Digest& digest) {
  const auto sound = std::ranges::find(files, digest, Digest::of_file);
  return sound == files.end() ? std::nullopt : std::optional(*sound);
}

/// The path of a marker that exists from when a blob is found lost until it is written again.
fs::path damage_mark(const fs::path& root, const Digest& digest) {
  return root / "damaged" / digest.hex();
}

/// Does nothing in a store that is read-only.
void mark_as_damaged(const fs::path& root, const Digest& digest) {
  const fs::path mark = damage_mark(root, digest);
  std::error_code ignored;
  fs::create_directory(mark.parent_path(), ignored);
  const Descriptor created(::open(mark.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666));
}

}  // namespace

std::string blob_name(const Digest& digest) { return digest.hex().insert(2, "/"); }

LostBlob lost_blob(std::string_view where, std::string_view how) {
  return LostBlob(
      fmt::format("the stored file {} is {}; `resume` makes a lost result again", where, how));
}

void move_durably(const fs::path& file, const fs::path& target) {
  const fs::path folder = target.parent_path();
  create_folders(folder);
  if (::fsync(open_file(file, O_RDONLY).get()) != 0) throw_system_error("sync", file.native());
  if (::rename(file.c_str(), target.c_str()) == 0) {
    sync_folder(folder);
    return;
  }
  if (errno != EXDEV) throw_system_error("create", target.native());
  PendingFile copy(folder, 0444);
  read_in_chunks(file, [&](std::string_view chunk) { copy.write(chunk); });
  copy.commit(target);
}

void BlobClaims::enable() const {
  fs::create_directories(folder_);
  open_file(lock(), O_RDONLY | O_CREAT);
}

Descriptor BlobClaims::wait_for_turn() const {
  Descriptor file(::open(lock().c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno != ENOENT) throw_system_error("open", lock().native());
  if (file) wait_for_lock(file, LOCK_SH, lock());
  return file;
}

void BlobClaims::add(const Digest& digest) const {
  // Replaced and not touched, since the earlier claim may be another user's.
  if (const Descriptor turn = wait_for_turn()) PendingFile(folder_).publish(folder_ / digest.hex());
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
  BlobClaims(root()).add(digest);  // The caller will count on the blob.
  if (is_marked_as_lost(digest)) return false;
  return !files_of(digest).empty() || (buckets_ && buckets_->contain(digest));
}

bool BlobStore::is_marked_as_lost(const Digest& digest) const {
  return fs::exists(damage_mark(root(), digest));
}

fs::path BlobStore::fetch(const Digest& digest) const try {
  const std::vector<fs::path> files = files_of(digest);
  if (auto file = first_sound(files, digest)) return *std::move(file);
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
  mark_as_damaged(root(), digest);
  throw;
}

void BlobStore::read(const Digest& digest, const ChunkHandler& handle) const try {
  const std::vector<fs::path> files = files_of(digest);
  if (files.size() == 1 && !buckets_) {  // There is no other copy to turn to, so one pass will do.
    Hasher hasher;
    read_in_chunks(files.front(), [&](std::string_view chunk) {
      hasher.update(chunk);
      handle(chunk);
    });
    if (hasher.finish() != digest) throw lost_blob(files.front().native(), "damaged");
    return;
  }
  const auto copy = files.empty() && buckets_ ? buckets_->fetch(digest) : std::nullopt;
  read_in_chunks(copy ? copy->path : fetch(digest), handle);
} catch (const LostBlob&) {
  mark_as_damaged(root(), digest);
  throw;
}

fs::path BlobStore::path_of(const Digest& digest) const {
  return folders_.front() / blob_name(digest);
}

BlobWriter::BlobWriter(const BlobStore& store, const fs::path& staging)
    : store_(&store), staging_(created(staging)), file_(staging_, 0444) {}

void BlobWriter::write(std::string_view bytes) {
  hasher_.update(bytes);
  file_.write(bytes);
}

Digest BlobWriter::commit() {
  const Digest digest = hasher_.finish();
  const fs::path path = store_->path_of(digest);
  const fs::path root = store_->root();
  const bool was_damaged = store_->is_marked_as_lost(digest);
  if (store_->writes_elsewhere_ || fs::exists(path)) BlobClaims(root).add(digest);
  if (!store_->writes_to_bucket() && fs::exists(path) && Digest::of_file(path) == digest) {
    sync_folder(path.parent_path());  // The blob's writer may have died before syncing.
  } else if (!store_->writes_elsewhere_) {
    create_folders(path.parent_path());
    file_.commit(path);
  } else {
    const TemporaryFolder outgoing(staging_);
    const fs::path finished = outgoing.path() / "blob";
    file_.publish(finished);
    if (store_->writes_to_bucket()) {
      store_->buckets_->add(digest, finished, was_damaged);
    } else {
      move_durably(finished, path);
    }
  }
  if (was_damaged) fs::remove(damage_mark(root, digest));
  return digest;
}

}  // namespace flowrun
