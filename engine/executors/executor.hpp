#pragma once

#include <variant>
#include <vector>

#include <flowrun/step_options.hpp>
#include <flowrun/support/overloaded.hpp>
#include <flowrun/support/secrets.hpp>

#include "scheduler/status.hpp"
#include "worker/protocol.hpp"

namespace flowrun {

enum class Stream : std::uint8_t { output, errors };

/// What an attempt asks of a machine, as in `StepOptions`.
struct Needs {
  int cpus = 0;
  std::uint64_t memory = 0;
  double gpus = 0;
  std::uint64_t gpu_memory = 0;

  static Needs of(const StepOptions& options) {
    return {options.cpus, options.memory, options.gpus, options.gpu_memory};
  }
  auto operator<=>(const Needs&) const = default;
};

/// Starts and stops attempts, whose events `Executors::wait` gathers. A task has at most one
/// attempt at a time.
class Executor {
 public:
  struct Attempt {
    TaskSpec spec{};
    Launch launch{};
    /// Otherwise standard error arrives as output, in the exact order of writing.
    bool separate_streams = false;
    /// A descriptor to keep open while any of its processes lives, or -1.
    int lease = -1;

    // The rest is for an executor that finds a machine and resources itself.

    /// Unique to it, unless it is adopted.
    std::string job{};
    /// The host that an earlier run gave this job to.
    std::optional<std::string> adopted_on{};
    Needs needs{};
    fs::path program{};
    /// The digest of the run's executable, for which `program` may stand in.
    std::string code{};
    /// The recipe of its conda environment.
    std::string conda{};
    /// They are no part of what a host keeps of it.
    Secrets secrets{};
  };

  /// Store it before the next `Executors::wait`, which hands the job over.
  struct Placed {
    TaskId task = 0;
    std::string host{};
  };
  struct Waits {
    TaskId task = 0;
    /// Completes "it waits for ...".
    std::string reason{};
    /// It has one already, and is paid for.
    bool has_machine = false;
  };
  /// The local executor sends none of these three: its attempts begin at once.
  struct Began {
    TaskId task = 0;
    std::string machine{};
    std::vector<std::string> devices{};
    /// That of the attempt as it was submitted, which may have been by an earlier run.
    std::string code{};
  };

  struct Printed {
    TaskId task = 0;
    Stream stream = Stream::output;
    std::string bytes;
  };
  /// Any message but the result.
  struct Sent {
    TaskId task = 0;
    Message message;
  };
  /// Comes last, once none of the attempt's processes is left.
  struct Ended {
    TaskId task = 0;
    Result result;
    std::uint64_t peak_memory = 0;
    /// How long it ran, if that is not the time since it was started.
    std::optional<double> seconds{};
  };
  using Event = std::variant<Printed, Sent, Ended, Placed, Waits, Began, Notice>;

  virtual ~Executor() = default;

  virtual std::string name() const = 0;
  virtual void start(TaskId task, const Attempt& attempt) = 0;
  virtual void reply(TaskId task, const Reply& reply) = 0;
  /// The first call lets the attempt clean up, and the second does not.
  virtual void stop(TaskId task) = 0;
};

inline std::optional<TaskId> task_of(const Executor::Event& event) {
  return std::visit(Overloaded{[](const Notice&) { return std::optional<TaskId>(); },
                               [](const auto& each) { return std::optional(each.task); }},
                    event);
}

inline const Checkpoint* checkpoint_in(const Executor::Event& event) {
  const auto* sent = std::get_if<Executor::Sent>(&event);
  return sent ? std::get_if<Checkpoint>(&sent->message.content) : nullptr;
}

}  // namespace flowrun
