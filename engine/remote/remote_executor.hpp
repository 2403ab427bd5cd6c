#pragma once

#include <list>

#include "catalog/store_folder.hpp"
#include "remote/host_link.hpp"

namespace flowrun::hosts {

/// The program that runs on hosts, as relay and as job.
fs::path agent_program();

/// Runs attempts as jobs on a pool of hosts, or through Slurm on one. Jobs outlive it. It connects
/// only once it has work.
class RemoteExecutor final : public Executor {
 public:
  RemoteExecutor(ExecutorSettings settings, const StoreFolder& store)
      : settings_(std::move(settings)), store_(&store) {}

  std::string name() const override { return settings_.name; }
  void start(TaskId task, const Attempt& attempt) override;
  void reply(TaskId task, const Reply& reply) override;
  void stop(TaskId task) override;
  std::vector<Event> wait(std::chrono::milliseconds limit) override;
  void finish() override;

 private:
  struct Entry {
    Attempt attempt;
    HostLink* link = nullptr;
    bool is_handed_over = false;
    bool is_stopping = false;
  };
  struct Host;

  void connect();
  void hand_over(HostLink& link);
  /// Gives waiting attempts a host, or ends those that none can ever take.
  void place();
  std::vector<Host> survey();
  /// False if it has to wait.
  bool place(TaskId task, std::vector<Host>& pool);
  void end(TaskId task, Failure failure);

  ExecutorSettings settings_;
  const StoreFolder* store_;
  std::map<fs::path, Program> programs_;
  std::optional<Program> agent_;
  std::list<HostLink> links_;
  std::map<TaskId, Entry> entries_;
  std::vector<Event> events_;
};

}  // namespace flowrun::hosts
