#pragma once

#include <list>

#include <flowrun/support/units.hpp>

#include "backends/hosts/host_link.hpp"
#include "store/store_folder.hpp"

namespace flowrun::hosts {

/// A run's charges as they accrue.
class Spending {
 public:
  /// From now on, unless a charge of that name is open already.
  void begin(Charge charge);
  /// Does nothing if none of that name is open. `least` is how long it is known to have lasted.
  void end(const std::string& name, Seconds least = {});
  Cost so_far() const;
  /// The charges that have begun or ended since the last call.
  std::vector<Charge> take_changes() { return std::exchange(changes_, {}); }

 private:
  std::map<std::string, Charge> open_;
  Cost closed_;
  std::vector<Charge> changes_;
};

/// Runs attempts as jobs on the hosts of a pool. Jobs outlive it.
class RemoteExecutor final : public Executor {
 public:
  /// All that it is given must outlive it. It reaches no host before its first attempt.
  RemoteExecutor(const ExecutorSettings& settings, Pool& pool, const StoreFolder& store,
                 Spending& spending)
      : settings_(&settings), store_(&store), spending_(&spending), pool_(&pool) {}

  void start(TaskId task, const Attempt& attempt) override;
  void reply(TaskId task, const Reply& reply) override;
  void stop(TaskId task) override;
  /// Returns at once, since its links' threads do the waiting.
  std::vector<Event> wait(const Wait& wait) override;
  void finish() override;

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
  void hand_over(HostLink& link, bool with_new_jobs);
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
  std::list<HostLink> links_;
  std::list<HostLink> retiring_;
  /// When each host last had a task.
  std::map<std::string, Clock::time_point> last_used_;
  std::set<std::string> charged_hosts_;
  std::map<TaskId, Entry> entries_;
  std::vector<Event> events_;
};

}  // namespace flowrun::hosts
