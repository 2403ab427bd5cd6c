// Adding blobs to a store, and freeing those of an owner.

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <future>

#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/artifacts/shared_place.hpp>
#include <flowrun/support/error.hpp>

#include "buckets.hpp"
#include "seals.hpp"

namespace flowrun {
namespace {

constexpr unsigned read_only = 0444;

fs::path created(const fs::path& folder) {
  fs::create_directories(folder);
  return folder;
}

/// The file must be synced. It is copied if the target is on another file system.
void move_blob(const fs::path& file, const Digest& digest, const fs::path& target) {
  if (::rename(file.c_str(), target.c_str()) == 0) return;
  if (errno != EXDEV) throw_system_error("create", target.native());
  PendingFile copy(target.parent_path(), read_only);
  Checksum checksum;
  read_in_chunks(file, [&](std::string_view chunk) {
    checksum.update(chunk);
    copy.write(chunk);
  });
  seal(copy.path(), digest, checksum);
  copy.commit(target);
}

}  // namespace

SharedPlace BlobStore::shared_home() const {
  return {writes_to_bucket() ? buckets_->home() : BlobFolder::on_disk(folders_.front()), root()};
}

bool BlobStore::is_at_home(const Digest& digest) const {
  return writes_to_bucket() ? buckets_->home_contains(digest) : fs::exists(path_of(digest));
}

void BlobStore::hold(const Digest& digest, std::optional<bool> was_there) const {
  const BlobOwner& owner = OwnerScope::current();
  if (owner.name.empty()) {
    claim(digest);
  } else {
    claims().add_for(owner, digest, !(was_there ? *was_there : is_at_home(digest)),
                     path_of(digest));
  }
}

bool BlobStore::adopt(const Digest& digest) const {
  if (is_marked_as_lost(digest) || !is_at_home(digest)) return false;
  hold(digest, true);
  if (writes_elsewhere_) shared_home().mark({blob_name(digest)});
  return is_at_home(digest);  // It may have been freed before it was held.
}

void BlobStore::admit(std::span<const Staged> blobs) const {
  const bool may_mend = has_lost_any();
  if (writes_elsewhere_) {
    std::vector<std::string> names;
    names.reserve(blobs.size());
    for (const Staged& blob : blobs) {
      hold(blob.digest);
      names.push_back(blob_name(blob.digest));
    }
    shared_home().mark(names);
  }
  if (writes_to_bucket()) {
    for (const auto& [digest, file] : blobs) buckets_->add(digest, file, is_marked_as_lost(digest));
  } else {
    move_into_folder(blobs);
  }
  for (const Staged& blob : may_mend ? blobs : blobs.first(0)) fs::remove(damage_mark(blob.digest));
}

void BlobStore::move_into_folder(std::span<const Staged> blobs) const {
  const bool is_owned = !OwnerScope::current().name.empty();
  std::vector<const Staged*> lacking;
  std::vector<fs::path> files;
  std::set<fs::path> folders;
  for (const Staged& blob : blobs) {
    const fs::path path = path_of(blob.digest);
    const bool was_there = fs::exists(path);
    if (!writes_elsewhere_ && (was_there || is_owned)) hold(blob.digest);
    // Even the folder of a blob that is there is synced: its writer may have died before that.
    if (folders.insert(path.parent_path()).second) create_folders(path.parent_path());
    if (was_there && fs::exists(path) && is_sound(path, blob.digest)) continue;
    lacking.push_back(&blob);
    files.push_back(blob.file);
  }
  sync_files(files);

  const BlobClaims store_claims = claims();
  const Descriptor no_new_deeds = writes_elsewhere_ ? Descriptor() : store_claims.wait_for_turn();
  for (const Staged* blob : lacking) {
    if (no_new_deeds && !is_owned && store_claims.has_deed(blob->digest)) claim(blob->digest);
    move_blob(blob->file, blob->digest, path_of(blob->digest));
  }
  for (const fs::path& folder : folders) sync_folder(folder);
}

void BlobStore::add_all(const std::map<Digest, std::string>& blobs, const fs::path& staging) const {
  if (blobs.empty()) return;
  const TemporaryFolder folder(staging);
  std::vector<Staged> staged;
  staged.reserve(blobs.size());
  for (const auto& [digest, bytes] : blobs) {
    // Some file systems search a folder from end to end.
    const fs::path part = folder.path() / std::to_string(staged.size() / 200);
    if (staged.size() % 200 == 0) fs::create_directory(part);
    const fs::path& file = staged.emplace_back(digest, part / std::to_string(staged.size())).file;
    const Descriptor opened = open_file(file, O_WRONLY | O_CREAT | O_EXCL, read_only);
    write_all(opened.get(), bytes, file.native());
    // A network file system reports a failed write when any descriptor of the file is closed.
    if (::close(::dup(opened.get())) != 0) throw_system_error("write", file.native());
  }
  admit(staged);
}

Digest BlobStore::add_without_copying(const fs::path& file, const fs::path& staging) const {
  const TemporaryFolder folder(staging);
  const fs::path link = folder.path() / "blob";
  fs::create_hard_link(file, link);
  // The new folder shows whom the umask lets read.
  fs::permissions(link, fs::status(folder.path()).permissions() & fs::perms{read_only});
  fs::last_write_time(link, fs::file_time_type::clock::now());  // That is what `gc` spares it by.
  std::future<void> syncing = std::async(std::launch::async, [&] { sync_files({&link, 1}); });
  const Staged blob{hash_and_seal(link), link};
  syncing.get();
  admit({&blob, 1});
  return blob.digest;
}

void BlobStore::free(const BlobOwner& owner, const std::set<Digest>& digests) const {
  const BlobClaims store_claims = claims();
  for (auto next = digests.begin(); next != digests.end();) {
    const Descriptor blocked = store_claims.block();
    std::vector<std::string> names;
    for (std::size_t i = 0; i < SharedPlace::batch_size && next != digests.end(); ++i, ++next) {
      if (store_claims.give_up(owner, *next)) names.push_back(blob_name(*next));
    }
    if (names.empty()) continue;
    if (writes_elsewhere_) {
      shared_home().give_up(names);
    } else if (!fs::exists(folders_.front() / members_folder)) {  // Else it has guests.
      BlobFolder::on_disk(folders_.front())->remove(names);
    }
  }
}

BlobWriter::BlobWriter(const BlobStore& store, const fs::path& staging)
    : store_(&store), file_(created(staging), read_only) {}

void BlobWriter::write(std::string_view bytes) {
  hasher_.update(bytes);
  checksum_.update(bytes);
  file_.write(bytes);
}

Digest BlobWriter::commit() {
  const BlobStore::Staged blob{hasher_.finish(), file_.path()};
  seal(blob.file, blob.digest, checksum_);
  store_->admit({&blob, 1});
  return blob.digest;
}

}  // namespace flowrun
