#pragma once

#include <nlohmann/json.hpp>

#include <flowrun/artifacts/document.hpp>

#include "backends/hosts/connection.hpp"
#include "backends/hosts/job_bucket.hpp"
#include "backends/hosts/ssh_connection.hpp"
#include "execution/executor.hpp"
#include "store/store_folder.hpp"

namespace flowrun::cloud {

using hosts::JobStatus;
using hosts::Names;
using hosts::TextMap;

/// One of a cloud's kinds of machine. Its size is unknown if it has no `cpus`.
struct MachineType {
  std::string name{};
  int cpus = 0;
  std::uint64_t memory = 0;
  int gpus = 0;
  /// The memory of each GPU.
  std::uint64_t gpu_memory = 0;
  /// Prices are in dollars.
  std::optional<double> hourly{};
  std::optional<double> spot_hourly{};
};

/// The settings that every executor in a cloud has. docs/cloud.md explains each.
struct CloudSettings {
  /// Its `blobs` is where tasks exchange data: in S3, or empty.
  StoreSettings bucket{};
  std::string node_endpoint{};
  std::string image{};
  std::string region{};
  std::string vm_type{};
  bool spot = false;
  /// From `[prices]`.
  std::vector<MachineType> prices{};

  /// Reads all of its keys but `region`.
  void read(Section& section);
};

// The services are reached through their own programs, so that the user's credentials, contexts and
// single sign-on work. Requests go in as JSON on standard input, where no other user sees them.

/// A service understood a request, and said no.
class Refusal : public Error {
 public:
  Refusal(std::string code, const std::string& message) : Error(message), code_(std::move(code)) {}
  /// Such as "AlreadyExists".
  const std::string& code() const { return code_; }

 private:
  std::string code_;
};

// These calls throw `Refusal`, or `Disconnected` for throttling, an outage or an expired login.

/// Gives all pages of the answer. An empty region is that of the user's configuration.
Document aws(const std::string& region, const std::string& service, const std::string& operation,
             const Document& request);
/// Runs a service's program, such as `aws` or `kubectl`, and parses its answer.
Document run_tool(const Names& arguments, const Document& input,
                  EnvironmentChanges environment = {});

/// The region in the user's variables or profile, or "".
std::string configured_aws_region();
/// `given`, or else `configured_aws_region()`. Throws `UsageError` if both are empty.
std::string aws_region(const std::string& given);

/// Throws what a failed call of `aws` or `kubectl` means by what it printed.
[[noreturn]] void throw_complaint(const std::string& program, std::string_view complaint);

/// The text at a JSON pointer, such as "/status/phase", or "" if there is none.
std::string text_at(const Document& document, const std::string& pointer);
/// The array at a JSON pointer, or an empty one if there is none.
Document list_at(const Document& document, const std::string& pointer);

/// An executor's bucket, and the program that reaches it.
class Bucket {
 public:
  /// The settings must name a bucket.
  Bucket(const CloudSettings& settings, const StoreFolder& store)
      : place_(locate_blobs(store.root(), settings.bucket).home.value()),
        place_for_nodes_(place_),
        program_(hosts::own_program("flowrun-s3", store)),
        scratch_(store.scratch()) {
    if (!settings.node_endpoint.empty()) place_for_nodes_.endpoint = settings.node_endpoint;
    // The cloud's machines have no AWS profile to tell them the region.
    if (place_.region.empty()) place_for_nodes_.region = configured_aws_region();
  }

  /// The store's copy of flowrun-s3, for the cloud's machines. It may not find its libraries here.
  const Program& program() const { return program_; }
  /// The bucket's address as the cloud's machines reach it.
  const BlobPlace& place_for_nodes() const { return place_for_nodes_; }
  /// The client retries for only a few seconds. The caller must wait out a longer outage.
  std::unique_ptr<hosts::JobBucket> open() const {
    return std::make_unique<hosts::JobBucket>(place_, bucket_program(), scratch_,
                                              std::chrono::seconds(5));
  }

 private:
  BlobPlace place_;
  BlobPlace place_for_nodes_;
  Program program_;
  fs::path scratch_;
};

/// flowrun's own table of machine types, with the user's `[prices]` over it.
class PriceList {
 public:
  explicit PriceList(const CloudSettings& settings);

  /// The type that the settings name, else the cheapest that fits. Throws a `UsageError` if the
  /// needs exceed the named type, or every type.
  MachineType type_for(const Needs& needs) const;
  /// A type that is not in the table has no size or price.
  MachineType named(const std::string& name) const;
  std::optional<double> hourly(const MachineType& type) const;
  /// What a task costs on a machine of that type, by its `share_of` it.
  Charge share(const MachineType& type, const Needs& needs) const;

 private:
  const CloudSettings* settings_;
  std::vector<MachineType> types_;
};

/// A task's largest share of a machine's cores, memory or GPUs, or 1 if the size is unknown.
double share_of(const MachineType& type, const Needs& needs);

/// How much of a machine's memory tasks can have. The rest is left to the system.
inline std::uint64_t usable_memory(const MachineType& type) { return type.memory / 10 * 9; }

}  // namespace flowrun::cloud
