#pragma once

#include <array>
#include <chrono>
#include <map>

#include "executors/executor.hpp"
#include "executors/flow_program.hpp"

namespace flowrun {

/// Runs attempts on this machine. They end when it is destroyed, or when this process dies.
class LocalExecutor final : public Executor {
 public:
  /// The most that one running attempt holds open in the coordinator, its log and lease included.
  static constexpr int descriptors_per_attempt = 6;

  explicit LocalExecutor(FlowProgram& program) : program_(&program) {}

  std::string name() const override { return "local"; }
  void start(TaskId task, const Attempt& attempt) override;
  void reply(TaskId task, const Reply& reply) override;
  void stop(TaskId task) override;
  /// Returns when there are events, a signal arrives, or the time is up.
  std::vector<Event> wait(std::chrono::milliseconds limit);

 private:
  struct Running {
    Socket control;
    Socket channel;
    /// By `Stream`.
    std::array<Descriptor, 2> streams;
    std::optional<Result> result;
    std::optional<Report> report;
    bool stopping = false;
  };

  /// Gives the control connection of the supervisor that took it.
  Socket launch(const std::string& frame, std::span<const int> descriptors);
  static Ended conclude(TaskId task, Running& attempt);
  void read_control(Running& attempt);
  static void read_channel(TaskId task, Running& attempt, std::vector<Event>& events);
  static void read_stream(TaskId task, Running& attempt, Stream stream, std::vector<Event>& events);

  FlowProgram* program_;
  std::map<TaskId, Running> running_;
  /// Kept for the next attempts, which saves each of them one of its two forks.
  std::vector<Socket> idle_supervisors_;
};

}  // namespace flowrun
