#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "remote/host_jobs.hpp"

namespace flowrun::hosts {

/// Keeps up a connection to one host and attends to its jobs, on a thread of its own, so that no
/// transfer holds up the run.
class HostLink {
 public:
  struct State {
    /// While it is connected.
    std::optional<HostFacts> facts{};
    double claimed_gpus = 0;
    /// Why it cannot be reached, once that has lasted too long.
    std::string failure{};
  };

  /// The settings and the agent must outlive it.
  HostLink(const ExecutorSettings& settings, std::string host, const Program& agent,
           ArtifactStore store);

  const std::string& host() const { return jobs_.host(); }
  State state() const;

  /// Has the thread make a change.
  void post(std::function<void(HostJobs&)> change);
  std::vector<Executor::Event> take_events();
  /// Tidies the host if it can be reached, and ends the thread.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  void run(const std::stop_token& stop);
  void serve(Connection& connection, const std::stop_token& stop);
  void note_failure(const std::string& reason);
  /// Waits so long, or until something is posted, and makes the changes. Tells whether it did.
  bool pause(Clock::duration time, const std::stop_token& stop);
  void emit(Executor::Event event);

  const ExecutorSettings* settings_;
  const Program* agent_;

  // Only the thread changes these.
  HostJobs jobs_;
  bool has_connected_ = false;
  int failures_ = 0;
  Clock::time_point lost_at_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::function<void(HostJobs&)>> posted_;
  std::vector<Executor::Event> events_;
  State state_;
  bool is_finishing_ = false;

  std::jthread thread_;
};

}  // namespace flowrun::hosts
