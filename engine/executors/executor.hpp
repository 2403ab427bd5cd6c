#pragma once

#include <chrono>
#include <variant>
#include <vector>

#include "scheduler/status.hpp"
#include "worker/protocol.hpp"

namespace flowrun {

enum class Stream : std::uint8_t { output, errors };

/// Starts, watches and stops attempts. A task has at most one attempt at a time.
class Executor {
 public:
  struct Attempt {
    TaskSpec spec{};
    Launch launch{};
    /// Otherwise standard error arrives as output, in the exact order of writing.
    bool separate_streams = false;
    /// A descriptor to keep open while any of its processes lives, or -1.
    int lease = -1;
  };

  struct Printed {
    TaskId task;
    Stream stream;
    std::string bytes;
  };
  /// Any message but the result.
  struct Sent {
    TaskId task;
    Message message;
  };
  /// Comes last, once none of the attempt's processes is left.
  struct Ended {
    TaskId task;
    Result result;
    std::uint64_t peak_memory = 0;
  };
  using Event = std::variant<Printed, Sent, Ended>;

  virtual ~Executor() = default;

  virtual std::string name() const = 0;
  virtual void start(TaskId task, const Attempt& attempt) = 0;
  virtual void reply(TaskId task, const Reply& reply) = 0;
  /// The first call lets the attempt clean up, and the second does not.
  virtual void stop(TaskId task) = 0;
  /// Returns when there are events, a signal arrives, or the time is up.
  virtual std::vector<Event> wait(std::chrono::milliseconds limit) = 0;
};

}  // namespace flowrun
