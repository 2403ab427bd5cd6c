#pragma once

#include <algorithm>
#include <chrono>

#include <flowrun/support/units.hpp>

#include "backends/hosts/messages.hpp"

namespace flowrun::hosts {

/// Decides when a job that has left no result never will. It has no clock of its own.
class JobWatch {
 public:
  using Time = std::chrono::steady_clock::time_point;
  /// How long the result of a job that is known to be dead may take to show.
  static constexpr std::chrono::seconds grace{2};

  /// A `max_wait` of zero lets it be queued for ever.
  explicit JobWatch(std::chrono::milliseconds patience, std::chrono::milliseconds max_wait = {})
      : patience_(patience), max_wait_(max_wait) {}

  /// `has_spoken` is whether the job has written anything since the last time.
  std::optional<Failure> observe(const JobStatus& status, bool has_spoken, Time now) {
    using enum JobStatus::Phase;
    has_begun_ |= has_spoken;
    if (has_spoken || status.phase != phase_) since_ = now;
    phase_ = status.phase;

    const auto limit = limit_of_phase();
    if (!limit || has_spoken || now - since_ < *limit) return std::nullopt;
    if (phase_ != queued && phase_ != stuck) return Failure{status.kind, status.reason};
    const std::string awaited = status.reason.empty() ? "its turn" : status.reason;
    return Failure{status.kind,
                   "gave up after waiting " + format_duration(*limit) + " for " + awaited};
  }

 private:
  std::optional<std::chrono::milliseconds> limit_of_phase() const {
    using enum JobStatus::Phase;
    if (phase_ == dead) return grace;
    if (phase_ == unclear || phase_ == stuck) return patience_;
    if (phase_ == queued && !has_begun_ && max_wait_.count() > 0) return max_wait_;
    return std::nullopt;
  }

  std::chrono::milliseconds patience_;
  std::chrono::milliseconds max_wait_;
  JobStatus::Phase phase_ = JobStatus::Phase::running;
  Time since_;
  bool has_begun_ = false;
};

/// When to ask a scheduler about its jobs. Jobs tell of their own ends, so asking only finds those
/// that could not, and can become rare.
class PollingSchedule {
 public:
  /// True once for each time that is due.
  bool take_turn() {
    if (Clock::now() < next_) return false;
    next_ = Clock::now() + interval_;
    interval_ = std::min<Clock::duration>(interval_ * 5 / 4, longest);
    return true;
  }

  void expect_changes() {
    interval_ = shortest;
    next_ = std::min(next_, Clock::now() + interval_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds shortest{1};
  static constexpr std::chrono::seconds longest{30};

  Clock::duration interval_ = shortest;
  Clock::time_point next_;
};

}  // namespace flowrun::hosts
