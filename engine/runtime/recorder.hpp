#pragma once

#include <map>

#include "runtime/threads.hpp"
#include "store/catalog.hpp"

namespace flowrun {

/// Gathers a run's changes from any thread, and writes them to the catalog on its own. It writes
/// them in groups, since each commit costs a sync. It also keeps up the run's heartbeat.
class Recorder {
 public:
  /// Nothing else may use `catalog` meanwhile. A fault in the catalog is thrown from the inbox.
  Recorder(Catalog& catalog, RunId run, Inbox& inbox);

  /// Both go into the same commit.
  void save(const TaskRecord& task, const std::optional<AttemptRecord>& attempt = {});
  void save(MetricRecord point);
  void save(std::function<void(Catalog&)> change);

  /// The inbox gets the work, in order, once all that has been saved is durable.
  void then(Work work);
  /// Like `then`, but the commit does not wait for more changes.
  void commit_then(Work work);

  /// Waits until every saved attempt is committed. The coordinator's loop must not call this.
  void flush_attempts();
  /// Waits for a commit if saved tasks take much memory. The coordinator's loop must not call this.
  void make_room();

  bool is_cancel_requested() const { return is_cancel_requested_; }
  /// While this is set, a long wait for the catalog's lock ends in `Interrupted`.
  void allow_giving_up(bool is_allowed) { may_give_up_ = is_allowed; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Batch {
    std::map<TaskId, TaskRecord> tasks;
    std::map<std::pair<TaskId, int>, AttemptRecord> attempts;
    std::vector<std::function<void(Catalog&)>> changes;
    std::vector<MetricRecord> metrics;
    std::vector<Work> afterwards;
  };

  /// Locks the batch, and has it committed within `delay`.
  std::unique_lock<std::mutex> change_within(std::chrono::milliseconds delay);
  void await_commit(std::unique_lock<std::mutex>& lock);
  void commit_until(const std::stop_token& stop, Catalog& catalog);
  void commit(Catalog& catalog, const Batch& batch);

  RunId run_;
  Inbox* inbox_;
  std::atomic<bool> is_cancel_requested_ = false;
  std::atomic<bool> may_give_up_ = false;
  Clock::time_point next_heartbeat_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Batch batch_;
  Clock::time_point due_ = Clock::time_point::max();
  /// Batches are numbered from 1.
  std::uint64_t taken_ = 0;
  std::uint64_t committed_ = 0;
  std::uint64_t last_with_attempts_ = 0;
  std::jthread thread_;
};

}  // namespace flowrun
