#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include <flowrun/support/process.hpp>

// How the coordinator's loop has slow work done elsewhere, and hears of the outcome.

namespace flowrun {

using Work = std::function<void()>;

/// Work that other threads leave for the loop.
class Inbox {
 public:
  void post(Work work);
  /// Readable while there is work.
  int descriptor() const { return signal_.read_end.get(); }
  /// Does the work in order.
  void run();

  /// Runs `body` on the calling thread. What it tells the user, and what it throws, reach the loop.
  void serve(const Work& body, std::function<bool()> is_interrupted);

 private:
  std::mutex mutex_;
  std::vector<Work> posted_;
  Pipe signal_ = make_pipe();
};

/// A thread that does work in order. When it is destroyed, it interrupts or drops what is left.
class Helper {
 public:
  explicit Helper(Inbox& inbox);

  void post(Work work);
  /// From now on, work that has taken a second is interrupted.
  void hurry() { is_hurried_ = true; }

 private:
  using Clock = std::chrono::steady_clock;

  void work_until(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Work> posted_;
  std::atomic<bool> is_hurried_ = false;
  Clock::time_point began_;
  std::jthread thread_;
};

}  // namespace flowrun
