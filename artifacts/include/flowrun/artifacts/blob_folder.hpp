#pragma once

#include <memory>
#include <span>

#include <flowrun/artifacts/bucket_client.hpp>

// Internal to flowrun: any release may change what is here.

namespace flowrun {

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

  static std::unique_ptr<BlobFolder> at(const BlobPlace& place, const BucketAccess& access);
  static std::unique_ptr<BlobFolder> on_disk(const fs::path& folder);
  static std::unique_ptr<BlobFolder> in_bucket(std::shared_ptr<BucketClient> client,
                                               BucketAccess access);

  explicit BlobFolder(BlobPlace place) : place_(std::move(place)) {}
  BlobFolder(const BlobFolder&) = delete;
  BlobFolder& operator=(const BlobFolder&) = delete;
  virtual ~BlobFolder() = default;

  const BlobPlace& place() const { return place_; }

  /// The files whose names begin so. On a disk, none is more than one folder deep.
  virtual std::vector<Item> list(std::string_view start) = 0;
  // Both make files durably. Those of `touch` are empty.
  virtual void write(const std::string& name, std::string_view bytes) = 0;
  virtual void touch(std::span<const std::string> names) = 0;
  virtual void remove(std::span<const std::string> names) = 0;

 private:
  BlobPlace place_;
};

}  // namespace flowrun
