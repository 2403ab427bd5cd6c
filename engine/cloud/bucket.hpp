#pragma once

#include "catalog/blob_places.hpp"
#include "cloud/tools.hpp"
#include "remote/depot.hpp"
#include "remote/programs.hpp"

namespace flowrun::cloud {

/// An executor's bucket, and the program that reaches it.
class Bucket {
 public:
  /// The settings must name one.
  Bucket(const CloudSettings& settings, const StoreFolder& store)
      : place_(locate_blobs(store.root(), settings.bucket).home.value()),
        place_for_nodes_(place_),
        program_(hosts::Program::shipped("flowrun-s3", store)),
        scratch_(store.scratch()) {
    if (!settings.node_endpoint.empty()) place_for_nodes_.endpoint = settings.node_endpoint;
    // They have no profile to tell them.
    if (place_.region.empty()) place_for_nodes_.region = configured_aws_region();
  }

  /// The copy for the cloud's machines. From the store, it may not find its libraries here.
  const hosts::Program& program() const { return program_; }
  /// As the cloud's machines reach it.
  const BlobPlace& place_for_nodes() const { return place_for_nodes_; }
  /// Not very patient: a longer outage is for the caller to wait out.
  std::unique_ptr<hosts::Depot> open() const {
    return std::make_unique<hosts::Depot>(place_, bucket_program(), scratch_,
                                          std::chrono::seconds(5));
  }

 private:
  BlobPlace place_;
  BlobPlace place_for_nodes_;
  hosts::Program program_;
  fs::path scratch_;
};

}  // namespace flowrun::cloud
