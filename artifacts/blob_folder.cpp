#include <fcntl.h>

#include <algorithm>
#include <set>

#include <flowrun/artifacts/blob_folder.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/linux.hpp>

namespace flowrun {
namespace {

class FolderOnDisk : public BlobFolder {
 public:
  explicit FolderOnDisk(const fs::path& folder) : BlobFolder({.address = folder}), root_(folder) {}

  std::vector<Item> list(std::string_view start) override {
    std::vector<Item> items;
    const fs::path folder = root_ / fs::path(start).parent_path();
    if (!fs::exists(folder)) return items;
    fs::recursive_directory_iterator walk(folder, fs::directory_options::skip_permission_denied);
    for (const fs::directory_entry& entry : walk) {
      if (walk.depth() > 0) walk.disable_recursion_pending();
      const std::string name = entry.path().lexically_relative(root_);
      if (!name.starts_with(start)) continue;
      std::error_code no_size;
      std::error_code no_time;
      Item item{name, entry.file_size(no_size), entry.last_write_time(no_time)};
      if (!no_size && !no_time) items.push_back(std::move(item));
    }
    return items;
  }

  void write(const std::string& name, std::string_view bytes) override {
    create_folders((root_ / name).parent_path());
    write_file(root_ / name, bytes);
  }

  void touch(std::span<const std::string> names) override {
    std::set<fs::path> folders;
    for (const std::string& name : names) {
      const fs::path file = root_ / name;
      if (folders.insert(file.parent_path()).second) create_folders(file.parent_path());
      open_file(file, O_RDONLY | O_CREAT);
    }
    std::ranges::for_each(folders, sync_folder);
  }

  void remove(std::span<const std::string> names) override {
    for (const std::string& name : names) fs::remove(root_ / name);
  }

 private:
  fs::path root_;
};

class FolderInBucket : public BlobFolder {
 public:
  FolderInBucket(std::shared_ptr<BucketClient> client, BucketAccess access)
      : BlobFolder(client->place()), access_(std::move(access)), client_(std::move(client)) {}

  std::vector<Item> list(std::string_view start) override {
    const auto objects = decode<std::vector<BucketObject>>(ask(BucketRequest::Verb::list, start));
    std::vector<Item> items(objects.size());
    std::ranges::transform(objects, items.begin(), [](const BucketObject& object) {
      const std::chrono::sys_seconds modified{std::chrono::seconds(object.modified)};
      return Item{object.name, object.size, std::chrono::file_clock::from_sys(modified)};
    });
    return items;
  }

  void write(const std::string& name, std::string_view bytes) override {
    ask(BucketRequest::Verb::upload, name, bytes);
  }

  void touch(std::span<const std::string> names) override {
    for (const std::string& name : names) write(name, "");
  }

  void remove(std::span<const std::string> names) override {
    // The cache first: a copy there is taken as a sign that the bucket has the blob.
    for (const std::string& name : names) {
      if (!Item{name}.digest().empty()) fs::remove(access_.cache / name);
    }
    ask(BucketRequest::Verb::remove, "", encode(std::vector(names.begin(), names.end())));
  }

 private:
  /// Gives what the request leaves in its file, which holds `content` at first.
  std::string ask(BucketRequest::Verb verb, std::string_view name, std::string_view content = "") {
    const MemoryFile parcel(content);
    const BucketReply reply =
        client_->ask({verb, std::string(name), parcel.path(), access_.patience_milliseconds});
    if (!reply.error.empty()) throw Error(reply.error);
    return read_file(parcel.path());
  }

  BucketAccess access_;
  std::shared_ptr<BucketClient> client_;
};

}  // namespace

std::string BlobFolder::Item::digest() const {
  std::string hex = name;
  if (hex.size() > 2 && hex[2] == '/') hex.erase(2, 1);
  const bool is_digest = hex.size() == 2 * Digest::size &&
                         hex.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_digest ? hex : "";
}

std::unique_ptr<BlobFolder> BlobFolder::at(const BlobPlace& place, const BucketAccess& access) {
  if (!place.is_bucket()) return on_disk(place.address);
  return in_bucket(std::make_shared<BucketClient>(place, access.program), access);
}

std::unique_ptr<BlobFolder> BlobFolder::on_disk(const fs::path& folder) {
  return std::make_unique<FolderOnDisk>(folder);
}

std::unique_ptr<BlobFolder> BlobFolder::in_bucket(std::shared_ptr<BucketClient> client,
                                                  BucketAccess access) {
  return std::make_unique<FolderInBucket>(std::move(client), std::move(access));
}

}  // namespace flowrun
