#pragma once

#include "cloud/containers.hpp"
#include "cloud/tools.hpp"

namespace flowrun::cloud {

using hosts::JobStatus;

/// A scheduler of containers. It only translates: `BucketConnection` decides what to ask, and when.
/// A handle is whatever the service needs to find a job again.
class Service {
 public:
  virtual ~Service() = default;

  /// Throws unless it can be reached and would take a job.
  virtual void examine() = 0;
  /// The most jobs of one submission.
  virtual std::size_t longest_array() const = 0;
  /// Whether it can hand a job secrets that the job's description does not show.
  virtual bool keeps_secrets() const = 0;
  /// All that `submit` would send.
  virtual Document describe(const Submission& submission) const = 0;
  /// Gives a handle for each job.
  virtual Names submit(const Submission& submission) = 0;
  /// Leaves out those that it does not know.
  virtual std::map<std::string, JobStatus> statuses(const Names& handles) = 0;
  virtual void cancel(const Names& handles) = 0;
  /// For jobs that have ended.
  virtual void forget(const Names& handles) = 0;
};

}  // namespace flowrun::cloud
