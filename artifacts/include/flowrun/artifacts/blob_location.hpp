#pragma once

// Internal to flowrun: any release may change what is here.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <flowrun/artifacts/fields.hpp>
#include <flowrun/support/files.hpp>

namespace flowrun {

/// A place outside a store that holds blobs.
struct BlobPlace {
  /// "s3://BUCKET/PREFIX", or the absolute path of a folder.
  std::string address{};
  /// Empty for what the AWS configuration says.
  std::string endpoint{};
  std::string region{};

  bool is_bucket() const { return address.starts_with("s3://"); }

  bool operator==(const BlobPlace&) const = default;
  FLOWRUN_FIELDS(address, endpoint, region)
};

/// How buckets are reached.
struct BucketAccess {
  /// flowrun-s3, which keeps the S3 library out of every other process.
  fs::path program{};
  /// For local copies. It holds nothing that is not in a bucket too.
  fs::path cache{};
  std::uint64_t cache_bytes = 0;
  /// How long to keep trying a server that does not answer.
  std::int64_t patience_milliseconds = 0;

  FLOWRUN_FIELDS(program, cache, cache_bytes, patience_milliseconds)
};

/// All that a process needs to know to reach a store's blobs.
struct BlobLocation {
  /// The store's own.
  fs::path folder{};
  /// Where new blobs go, if not to `folder`.
  std::optional<BlobPlace> home{};
  /// Where they went at other times. These are only read.
  std::vector<BlobPlace> former{};
  BucketAccess access{};

  FLOWRUN_FIELDS(folder, home, former, access)
};

}  // namespace flowrun
