#pragma once

// Internal to flowrun: any release may change what is here.

#include <mutex>

#include <flowrun/artifacts/blob_location.hpp>
#include <flowrun/artifacts/bucket_protocol.hpp>
#include <flowrun/support/process.hpp>

namespace flowrun {

/// Reaches one bucket through a flowrun-s3 of its own, which starts with the first request.
class BucketClient {
 public:
  BucketClient(BlobPlace place, fs::path program)
      : place_(std::move(place)), program_(std::move(program)) {}

  const BlobPlace& place() const { return place_; }
  /// Threads take turns.
  BucketReply ask(const BucketRequest& request);

 private:
  void start();

  BlobPlace place_;
  fs::path program_;
  std::mutex mutex_;
  std::optional<Process> process_;
  Descriptor socket_;
};

}  // namespace flowrun
