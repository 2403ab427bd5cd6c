#include <algorithm>

#include <flowrun/artifacts/blob_store.hpp>

#include "blob_files.hpp"
#include "buckets/buckets.hpp"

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

}  // namespace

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
  return !files_of(digest).empty() || (buckets_ && buckets_->contain(digest));
}

fs::path BlobStore::fetch(const Digest& digest) const {
  const std::vector<fs::path> files = files_of(digest);
  if (auto file = first_sound(files, digest)) return *std::move(file);
  if (auto copy = buckets_ ? buckets_->fetch(digest) : std::nullopt) {
    return buckets_->hold(*std::move(copy));
  }
  if (!files.empty()) throw lost_blob(files.front().native(), "damaged");
  throw lost_blob(buckets_ ? buckets_->address_of(digest) : path_of(digest).native(), "missing");
}

void BlobStore::read(const Digest& digest, const ChunkHandler& handle) const {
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
  if (!store_->writes_to_bucket() && fs::exists(path) && Digest::of_file(path) == digest) {
    sync_folder(path.parent_path());  // Its writer may have died before doing so.
  } else if (!store_->writes_elsewhere_) {
    create_folders(path.parent_path());
    file_.commit(path);
  } else {
    const TemporaryFolder outgoing(staging_);
    const fs::path finished = outgoing.path() / "blob";
    file_.publish(finished);
    if (store_->writes_to_bucket()) {
      store_->buckets_->add(digest, finished);
    } else {
      move_durably(finished, path);
    }
  }
  return digest;
}

}  // namespace flowrun
