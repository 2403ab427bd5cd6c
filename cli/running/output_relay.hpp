#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace flowrun::cli {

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

}  // namespace flowrun::cli
