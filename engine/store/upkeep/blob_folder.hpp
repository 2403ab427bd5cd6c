#pragma once

#include <memory>
#include <span>

#include "store/store_folder.hpp"

namespace flowrun::upkeep {

/// A place that holds files named by their digests: a folder or a bucket.
class BlobFolder {
 public:
  struct Item {
    /// The file's path within the place.
    std::string name;
    std::uint64_t size = 0;
    fs::file_time_type modified{};

    /// The digest that the name spells, in hexadecimal, or empty if it spells none.
    std::string digest() const;
  };

  BlobFolder(BlobPlace place, bool is_inside) : place_(std::move(place)), is_inside_(is_inside) {}
  BlobFolder(const BlobFolder&) = delete;
  BlobFolder& operator=(const BlobFolder&) = delete;
  virtual ~BlobFolder() = default;

  const BlobPlace& place() const { return place_; }
  /// Whether the place is in the store's folder.
  bool is_inside() const { return is_inside_; }

  /// `folder` is empty, or ends with a slash. On a disk, it is read two levels deep.
  virtual std::vector<Item> list(std::string_view folder) = 0;
  virtual void remove(std::span<const Item> items) = 0;

 private:
  BlobPlace place_;
  bool is_inside_;
};

/// Everywhere that the store has put blobs.
std::vector<std::unique_ptr<BlobFolder>> blob_folders(const StoreFolder& store);
std::unique_ptr<BlobFolder> program_folder(const StoreFolder& store);

/// The size of a file, or of all files under a folder. Links are not followed.
std::uint64_t bytes_under(const fs::path& path);

}  // namespace flowrun::upkeep
