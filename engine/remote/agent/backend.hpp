#pragma once

#include "remote/agent/site.hpp"

namespace flowrun::hosts {

/// What starts and watches jobs on a host. Each job runs `flowrun-agent job FOLDER`.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Throws unless a job could be started.
  virtual void examine() = 0;
  /// Starts jobs of one step that need the same, and writes the handle of each.
  virtual void submit(const JobSpec& like, const std::vector<JobFolder>& jobs,
                      const EnvironmentChanges& secrets) = 0;
  virtual JobStatus status(const JobFolder& job, const std::string& handle) = 0;
  /// Takes those that are queued off the queue. The others have read an order to stop.
  virtual void cancel(const Names& handles) = 0;
};

/// Where a job that is a plain process finds its lock.
inline constexpr int job_lock_descriptor = 9;

/// Jobs are processes of this host, in sessions of their own, and in containers if an image is
/// named.
std::unique_ptr<Backend> make_process_backend(Greet settings);

}  // namespace flowrun::hosts
