#include "store/upkeep/blob_folder.hpp"

#include <algorithm>

#include <flowrun/artifacts/bucket_client.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/error.hpp>

namespace flowrun::upkeep {
namespace {

class FolderBlobFolder : public BlobFolder {
 public:
  FolderBlobFolder(const fs::path& folder, bool is_inside)
      : BlobFolder({.address = folder}, is_inside) {}

  std::vector<Item> list(std::string_view folder) override {
    std::vector<Item> items;
    const fs::path root = place().address;
    if (!fs::exists(root / folder)) return items;
    fs::recursive_directory_iterator walk(root / folder,
                                          fs::directory_options::skip_permission_denied);
    for (const fs::directory_entry& entry : walk) {
      if (walk.depth() > 0) walk.disable_recursion_pending();
      std::error_code no_size;
      std::error_code no_time;
      Item item{entry.path().lexically_relative(root), entry.file_size(no_size),
                entry.last_write_time(no_time)};
      if (!no_size && !no_time) items.push_back(std::move(item));
    }
    return items;
  }

  void remove(std::span<const Item> items) override {
    for (const Item& item : items) fs::remove(fs::path(place().address) / item.name);
  }
};

class BucketBlobFolder : public BlobFolder {
 public:
  BucketBlobFolder(const BlobPlace& bucket, BucketAccess access)
      : BlobFolder(bucket, false), access_(std::move(access)), client_(bucket, access_.program) {}

  std::vector<Item> list(std::string_view folder) override {
    ask(BucketRequest::Verb::list, folder);
    const auto objects = decode<std::vector<BucketObject>>(read_file(parcel()));
    std::vector<Item> items(objects.size());
    std::ranges::transform(objects, items.begin(), [](const BucketObject& object) {
      const std::chrono::sys_seconds modified{std::chrono::seconds(object.modified)};
      return Item{object.name, object.size, std::chrono::file_clock::from_sys(modified)};
    });
    return items;
  }

  void remove(std::span<const Item> items) override {
    std::vector<std::string> names(items.size());
    std::ranges::transform(items, names.begin(), &Item::name);
    // The cache first: a copy there is taken as a sign that the bucket has the blob.
    for (const Item& item : items) {
      if (!item.digest().empty()) fs::remove(access_.cache / item.name);
    }
    write_file(parcel(), encode(names));
    ask(BucketRequest::Verb::remove, "");
  }

 private:
  fs::path parcel() const { return parcels_.path() / "parcel"; }

  void ask(BucketRequest::Verb verb, std::string_view name) {
    // A bucket that the store has left may be gone for good, so nothing waits long for one.
    constexpr std::int64_t most_patience = 10'000;
    const BucketReply reply = client_.ask({verb, std::string(name), parcel(),
                                           std::min(access_.patience_milliseconds, most_patience)});
    if (!reply.error.empty()) throw Error(reply.error);
  }

  BucketAccess access_;
  BucketClient client_;
  TemporaryFolder parcels_;
};

}  // namespace

std::string BlobFolder::Item::digest() const {
  std::string hex = name;
  if (hex.size() > 2 && hex[2] == '/') hex.erase(2, 1);
  const bool is_digest = hex.size() == 2 * Digest::size &&
                         hex.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_digest ? hex : "";
}

std::vector<std::unique_ptr<BlobFolder>> blob_folders(const StoreFolder& store) {
  const BlobLocation& location = store.blobs();
  std::vector<BlobPlace> places = location.former;
  if (location.home) places.insert(places.begin(), *location.home);
  std::vector<std::unique_ptr<BlobFolder>> folders;
  folders.push_back(
      std::make_unique<FolderBlobFolder>(location.folder, !fs::is_symlink(location.folder)));
  for (const BlobPlace& place : places) {
    if (place.is_bucket()) {
      folders.push_back(std::make_unique<BucketBlobFolder>(place, location.access));
    } else {
      folders.push_back(std::make_unique<FolderBlobFolder>(place.address, false));
    }
  }
  return folders;
}

std::unique_ptr<BlobFolder> program_folder(const StoreFolder& store) {
  return std::make_unique<FolderBlobFolder>(store.program({}).parent_path(), true);
}

std::uint64_t bytes_under(const fs::path& path) {
  std::error_code gone;
  if (fs::is_symlink(path, gone)) return 0;
  if (const std::uint64_t size = fs::file_size(path, gone); !gone) return size;
  std::uint64_t total = 0;
  for (fs::directory_iterator next(path, gone); next != fs::directory_iterator();
       next.increment(gone))
    total += bytes_under(next->path());
  return total;
}

}  // namespace flowrun::upkeep
