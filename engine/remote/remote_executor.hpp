#pragma once

#include <list>

#include "remote/host_link.hpp"
#include "run/spending.hpp"

namespace flowrun::hosts {

/// Runs attempts as jobs on the hosts of a pool. Jobs outlive it.
class RemoteExecutor final : public Executor {
 public:
  /// All that it is given must outlive it.
  RemoteExecutor(const ExecutorSettings& settings, Pool& pool, const StoreFolder& store,
                 Spending& spending);

  std::string name() const override { return settings_->name; }
  void start(TaskId task, const Attempt& attempt) override;
  void reply(TaskId task, const Reply& reply) override;
  void stop(TaskId task) override;
  /// What has happened since the last call. It does not wait: its links' threads do.
  std::vector<Event> poll();
  /// All that it has told has been stored, so it may clear up.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    Attempt attempt;
    HostLink* link = nullptr;
    bool is_handed_over = false;
    bool is_stopping = false;
    bool is_stop_handed_over = false;
  };

  HostLink& link_to(const std::string& host);
  void assign(TaskId task, const std::string& host);
  void hand_over(HostLink& link);
  void take(Event event);
  /// Gives waiting attempts a host, or ends those that none can ever take.
  void place();
  std::vector<HostUse> survey() const;
  void retire_idle_hosts();
  void end(TaskId task, Failure failure);

  const ExecutorSettings* settings_;
  const StoreFolder* store_;
  Spending* spending_;
  Pool* pool_;
  std::map<fs::path, Program> programs_;
  std::list<HostLink> links_;
  std::list<HostLink> retiring_;
  /// When each host last had a task.
  std::map<std::string, Clock::time_point> last_used_;
  std::set<std::string> charged_hosts_;
  std::map<TaskId, Entry> entries_;
  std::vector<Event> events_;
};

}  // namespace flowrun::hosts
