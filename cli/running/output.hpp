#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/frames.hpp"

namespace flowrun::cli {

/// Writes to a descriptor from a thread of its own, so that a reader who has stopped reading holds
/// up nobody. What is unwritten when the program ends is lost.
class Outlet {
 public:
  explicit Outlet(int descriptor);
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  ~Outlet();

  void write(std::string_view bytes);
  /// How many bytes wait to be written.
  std::size_t backlog() const;
  /// Whether the reader has taken none of the backlog for a second.
  bool is_stuck() const;
  /// Why nothing more can be written, or "".
  std::string fault() const;
  bool is_broken() const { return !fault().empty(); }
  /// Whether it broke because a pipe or a terminal was closed, and not for a full disk or the like.
  bool has_lost_its_reader() const;
  /// Waits until all is written, or until the reader is stuck and `may_give_up` is true.
  void drain(const std::function<bool()>& may_give_up) const;

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
};

/// Merges the output of tasks into one stream, keeping their lines whole and labelling them.
class OutputRelay {
 public:
  using Clock = std::chrono::steady_clock;

  explicit OutputRelay(std::function<void(std::string_view)> write) : write_(std::move(write)) {}

  /// An unfinished line waits a moment for its end. `label` may be empty.
  void add(const std::string& task, const std::string& label, std::string_view bytes);
  /// Lets out the unfinished lines that have waited long enough, such as progress bars.
  void release_stale();
  void release(const std::string& task);

  /// When the line that the stream is in the middle of was last added to.
  std::optional<Clock::time_point> open_line() const;
  void end_line();

 private:
  struct Held {
    std::string label;
    std::string bytes;
    Clock::time_point since;
  };
  void emit(const std::string& task, const std::string& label, std::string_view bytes);

  std::function<void(std::string_view)> write_;
  std::map<std::string, Held> held_;
  /// The task whose line is open, and the last byte that it wrote.
  std::string owner_;
  char last_ = '\n';
  Clock::time_point last_write_;
};

/// Turns a task's reports of progress into a rate and the time left.
class ProgressMeter {
 public:
  using Time = std::chrono::steady_clock::time_point;

  void update(const Progress& progress, Time now);
  /// "[####------] 40% 5000/12500 batches, 812/s, 9.2s left". Empty before the first report.
  std::string describe(bool with_bar) const;
  /// From 0 to 1. Nothing without a total.
  std::optional<double> share() const;

 private:
  struct Sample {
    Progress progress;
    Time time;
  };
  /// The rate is measured from `first_`, so work done before a checkpoint does not inflate it.
  std::optional<Sample> first_;
  std::optional<Sample> last_;
};

}  // namespace flowrun::cli
