#pragma once

#include "remote/messages.hpp"

namespace flowrun::hosts {

/// Decides when a job that has left no result never will. It has no clock of its own.
class JobWatch {
 public:
  using Time = std::chrono::steady_clock::time_point;
  /// How long the result of a job that is known to be dead may take to show.
  static constexpr std::chrono::seconds grace{2};

  explicit JobWatch(std::chrono::milliseconds patience) : patience_(patience) {}

  /// `has_spoken` is whether the job has written anything since the last time.
  std::optional<Failure> observe(const JobStatus& status, bool has_spoken, Time now) {
    using enum JobStatus::Phase;
    if (has_spoken || status.phase == queued || status.phase == running) {
      silent_since_.reset();
      return std::nullopt;
    }
    if (!silent_since_) silent_since_ = now;
    if (now - *silent_since_ < (status.phase == dead ? grace : patience_)) return std::nullopt;
    return Failure{status.kind, status.reason};
  }

 private:
  std::chrono::milliseconds patience_;
  std::optional<Time> silent_since_;
};

}  // namespace flowrun::hosts
