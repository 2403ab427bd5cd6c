#pragma once

#include <chrono>
#include <map>

#include "catalog/catalog.hpp"
#include "run/observer.hpp"

namespace flowrun {

/// Gathers a run's changes, and writes them to the catalog in groups: each commit costs a sync.
class Recorder {
 public:
  Recorder(Catalog& catalog, RunId run, RunObserver& observer)
      : catalog_(&catalog), run_(run), observer_(&observer) {}

  void save(const TaskRecord& task) { tasks_[task.location.task] = task; }
  void save(const AttemptRecord& attempt) {
    attempts_[{attempt.task.task, attempt.number}] = attempt;
  }
  void save(MetricRecord point) { metrics_.push_back(std::move(point)); }
  void save(Code code) { codes_.push_back(std::move(code)); }
  void copy_metrics(TaskLocation from, TaskLocation to) { copies_.emplace_back(from, to); }
  /// Saves a task for the last time. The observer hears of it after the commit.
  void settle(const TaskRecord& task, const std::optional<AttemptRecord>& last);

  void commit();
  /// Commits if a task has ended since the last commit, and was not merely reused.
  void commit_results();
  /// Commits if a change has waited long enough, or the heartbeat is due.
  void commit_if_due();
  /// How long until then.
  std::chrono::milliseconds time_until_due() const;
  /// Commits if so many tasks have gathered that their copies take much memory.
  void commit_if_full();

 private:
  using Clock = std::chrono::steady_clock;

  Catalog* catalog_;
  RunId run_;
  RunObserver* observer_;
  Clock::time_point last_commit_ = Clock::now();

  std::map<TaskId, TaskRecord> tasks_;
  std::map<std::pair<TaskId, int>, AttemptRecord> attempts_;
  std::vector<MetricRecord> metrics_;
  std::vector<Code> codes_;
  std::vector<std::pair<TaskLocation, TaskLocation>> copies_;
  std::vector<std::pair<TaskId, std::optional<AttemptRecord>>> settled_;
};

}  // namespace flowrun
