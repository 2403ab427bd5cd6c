#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "protocol/frames.hpp"

namespace flowrun::cli {

/// Turns a task's reports of progress into a rate and the time left.
class ProgressMeter {
 public:
  using Time = std::chrono::steady_clock::time_point;

  void update(const Progress& progress, Time now);
  /// "[####------] 40% 5000/12500 batches, 812/s, 9.2s left". Empty before the first report.
  std::string describe(bool with_bar) const;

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
