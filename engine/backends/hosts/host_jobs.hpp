#pragma once

#include <algorithm>
#include <chrono>
#include <set>

#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "backends/hosts/connection.hpp"
#include "backends/hosts/messages.hpp"

namespace flowrun::hosts {

/// Decides when a job that has left no result never will. It has no clock of its own.
class JobWatch {
 public:
  using Time = std::chrono::steady_clock::time_point;
  /// How long the result of a job that is known to be dead may take to show.
  static constexpr std::chrono::seconds grace{2};

  /// A `max_wait` of zero lets the job be queued for ever.
  explicit JobWatch(std::chrono::milliseconds patience, std::chrono::milliseconds max_wait = {})
      : patience_(patience), max_wait_(max_wait) {}

  /// `has_spoken` is whether the job has written anything since the last time.
  std::optional<Failure> observe(const JobStatus& status, bool has_spoken, Time now) {
    using enum JobStatus::Phase;
    has_begun_ |= has_spoken;
    if (has_spoken || status.phase != phase_) since_ = now;
    phase_ = status.phase;

    const auto limit = limit_of_phase();
    if (!limit || has_spoken || now - since_ < *limit) return std::nullopt;
    if (phase_ != queued && phase_ != stuck) return Failure{status.kind, status.reason};
    const std::string awaited = status.reason.empty() ? "its turn" : status.reason;
    return Failure{status.kind,
                   "gave up after waiting " + format_duration(*limit) + " for " + awaited};
  }

 private:
  std::optional<std::chrono::milliseconds> limit_of_phase() const {
    using enum JobStatus::Phase;
    if (phase_ == dead) return grace;
    if (phase_ == unclear || phase_ == stuck) return patience_;
    if (phase_ == queued && !has_begun_ && max_wait_.count() > 0) return max_wait_;
    return std::nullopt;
  }

  std::chrono::milliseconds patience_;
  std::chrono::milliseconds max_wait_;
  JobStatus::Phase phase_ = JobStatus::Phase::running;
  Time since_;
  bool has_begun_ = false;
};

/// Says when to poll a scheduler. Jobs report their own ends if they can, so polls can grow rare.
class PollingSchedule {
 public:
  /// True once for each time that is due.
  bool take_turn() {
    if (Clock::now() < next_) return false;
    next_ = Clock::now() + interval_;
    interval_ = std::min<Clock::duration>(interval_ * 5 / 4, longest);
    return true;
  }

  void expect_changes() {
    interval_ = shortest;
    next_ = std::min(next_, Clock::now() + interval_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds shortest{1};
  static constexpr std::chrono::seconds longest{30};

  Clock::duration interval_ = shortest;
  Clock::time_point next_;
};

/// A run's jobs on one host. It keeps all that is still to be said or fetched, so a connection may
/// break at any point, and the next one carries on.
class HostJobs {
 public:
  using Emit = std::function<void(Executor::Event)>;

  HostJobs(const ExecutorSettings& settings, std::string host, ArtifactStore store, Emit emit);

  // These calls only note what is to be done. `attend` tells the host.
  void add(TaskId task, const Executor::Attempt& attempt);
  void reply(TaskId task, const Reply& reply);
  void stop(TaskId task);
  /// `tidy` leaves the jobs of this team, since `resume` can adopt its ranks only all together.
  void spare(const std::string& team) { spared_teams_.insert(team); }

  /// The jobs that have not begun are submitted again, since the new connection may have to find
  /// allocations for them.
  void reconnected();
  /// Does what is due, and tells whether anything happened.
  bool attend(Connection& connection, bool takes_output = true);
  /// Ends the jobs, or only those that are to stop, as out of reach. They may well be running.
  void give_up(const std::string& reason, bool only_stopping);
  /// Removes from the host what it has kept of the jobs that ended, and leaves it.
  void tidy(Connection& connection);

  std::size_t count() const { return jobs_.size(); }
  bool is_idle() const { return jobs_.empty(); }
  /// Whether any job that was not told to stop may be running on the host, or have left results.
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
  /// `take_news` and `pass_on` may end the job.
  void take_news(Connection& connection, TaskId task, JobNews& news);
  void pass_on(Connection& connection, TaskId task, std::vector<Executor::Event>& events);
  /// Fetches the blobs that the event refers to. False for a checkpoint that is not to be had.
  bool fetch(Connection& connection, const Job& job, Executor::Event& event);
  void fail(TaskId task, Failure failure);

  const ExecutorSettings* settings_;
  std::string host_;
  std::string label_;
  std::string owner_ = random_name();
  ArtifactStore store_;
  Emit emit_;
  std::map<TaskId, Job> jobs_;
  /// Each with its team.
  TextMap ended_;
  std::set<std::string> spared_teams_;
  bool has_left_work_ = false;
  std::set<std::string> announced_recipes_;
  double claimed_gpus_ = 0;
};

}  // namespace flowrun::hosts
