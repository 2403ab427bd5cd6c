#pragma once

#include <flowrun/artifacts/bucket_client.hpp>

#include "connection.hpp"
#include "parts.hpp"

namespace flowrun::s3 {

/// The objects under one prefix, moved to and from files in bounded memory.
class Bucket {
 public:
  explicit Bucket(const BlobPlace& place);

  void set_patience(std::chrono::milliseconds patience) { connection_.set_patience(patience); }

  bool contains(const std::string& name);
  /// Overwrites the file, which must exist. False if there is no such object.
  bool download(const std::string& name, const fs::path& file);
  /// The object appears whole or not at all.
  void upload(const std::string& name, const fs::path& file);
  /// Every object whose name starts so.
  std::vector<BucketObject> list(const std::string& start);
  void remove(std::span<const std::string> names);
  /// Removes every object whose name starts so.
  void clear(const std::string& start);

 private:
  template <class Request>
  Request request_for(const std::string& name) const {
    Request request;
    request.SetBucket(bucket_);
    request.SetKey(prefix_ + name);
    return request;
  }

  /// Returns the size of the whole object.
  std::uint64_t download_part(const std::string& name, const Part& part, const fs::path& file);
  void upload_in_parts(const std::string& name, const fs::path& file);

  std::string bucket_;
  /// Empty, or it ends with a slash.
  std::string prefix_;
  Connection connection_;
};

}  // namespace flowrun::s3
