#pragma once

#include <set>

#include <flowrun/artifacts/store.hpp>

#include "backends/hosts/connection.hpp"
#include "backends/hosts/job_watch.hpp"

namespace flowrun::hosts {

/// A run's jobs on one host. It keeps all that is still to be said or fetched, so a connection may
/// break at any point, and the next one carries on.
class HostJobs {
 public:
  using Emit = std::function<void(Executor::Event)>;

  HostJobs(const ExecutorSettings& settings, std::string host, ArtifactStore store, Emit emit);

  // These only take note.
  void add(TaskId task, const Executor::Attempt& attempt);
  void reply(TaskId task, const Reply& reply);
  void stop(TaskId task);

  /// Does what is due, and tells whether anything happened.
  bool attend(Connection& connection);
  /// Ends the jobs, or only those that are to stop, as out of reach. They may well be running.
  void give_up(const std::string& reason, bool only_stopping);
  /// Removes from the host what it has kept of the jobs that ended, and leaves it.
  void tidy(Connection& connection);

  bool is_idle() const { return jobs_.empty(); }
  /// Whether any job that was not told to stop may be running there, or have left results.
  bool holds_work() const;

  const std::string& host() const { return host_; }
  /// Names the host in messages.
  const std::string& label() const { return label_; }
  double claimed_gpus() const { return claimed_gpus_; }

 private:
  struct Job {
    JobSpec spec;
    JobWatch watch;
    bool is_submitted = false;
    bool must_stop = false;
    bool was_told_to_stop = false;
    std::uint64_t offset = 0;
    std::vector<Reply> replies{};
    std::string last_wait{};

    const std::string& id() const { return spec.attempt.job; }
  };

  void submit(Connection& connection);
  void send_blobs(Connection& connection, const std::vector<TaskId>& tasks);
  void send_orders(Connection& connection);
  /// These two may end the job.
  void take_news(Connection& connection, TaskId task, JobNews& news);
  void pass_on(Connection& connection, TaskId task, std::vector<Executor::Event>& events);
  void fail(TaskId task, Failure failure);

  const ExecutorSettings* settings_;
  std::string host_;
  std::string label_;
  ArtifactStore store_;
  Emit emit_;
  std::map<TaskId, Job> jobs_;
  Names ended_;
  bool has_left_work_ = false;
  std::set<std::string> announced_recipes_;
  double claimed_gpus_ = 0;
};

}  // namespace flowrun::hosts
