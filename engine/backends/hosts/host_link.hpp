#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "backends/hosts/host_jobs.hpp"
#include "backends/hosts/pool.hpp"

namespace flowrun::hosts {

/// Keeps up a connection to one host and attends to its jobs, on a thread of its own, so that no
/// transfer holds up the run.
class HostLink {
 public:
  /// The settings must outlive it.
  HostLink(const ExecutorSettings& settings, std::string name, std::unique_ptr<Host> host,
           ArtifactStore store);

  const std::string& name() const { return jobs_.host(); }
  HostState state() const;
  bool is_paid_for() const { return host_->is_paid_for(); }

  /// Has the thread make a change.
  void post(std::function<void(HostJobs&)> change);
  std::vector<Executor::Event> take_events();
  /// Has the thread tidy and leave the host, if it can be reached, and end.
  void retire();
  /// Waits at most so long for that, and tells whether it is done.
  bool has_ended(std::chrono::milliseconds limit = {});

 private:
  using Clock = std::chrono::steady_clock;

  void run(const std::stop_token& stop);
  void keep_connected(const std::stop_token& stop);
  void serve(Connection& connection, const std::stop_token& stop);
  void note_failure(const std::string& reason);
  /// Waits so long, or until something is posted, and makes the changes. Tells whether it did.
  bool pause(Clock::duration time, const std::stop_token& stop);
  void emit(Executor::Event event);

  const ExecutorSettings* settings_;

  // Only the thread changes these.
  std::unique_ptr<Host> host_;
  HostJobs jobs_;
  int failures_ = 0;
  Clock::time_point lost_at_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::function<void(HostJobs&)>> posted_;
  std::vector<Executor::Event> events_;
  HostState state_;
  bool is_retiring_ = false;
  bool has_ended_ = false;

  std::jthread thread_;
};

}  // namespace flowrun::hosts
