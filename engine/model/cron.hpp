#pragma once

#include <bitset>
#include <cstdint>
#include <ctime>
#include <string>

namespace flowrun {

/// The minutes that a cron expression names in a time zone.
///
/// A time that the clocks skip falls on the minute after the gap. One that they repeat counts once,
/// unless the expression takes every hour.
class Cron {
 public:
  /// An empty `timezone` is the machine's own. Throws `UsageError`.
  Cron(const std::string& expression, std::string timezone);

  /// The first such minute after `time`, in seconds since 1970. No other thread may be running,
  /// since this sets `TZ` for a moment.
  std::int64_t next_after(std::int64_t time) const;

 private:
  using Field = std::bitset<60>;

  /// `local` is in seconds since 1970 as the zone's clocks would count them.
  bool has_day_of(std::time_t local) const;
  bool has_minute(std::time_t local) const;

  std::string timezone_;
  Field minutes_, hours_, days_, months_, weekdays_;
  /// As in cron: if neither starts with a star, a day need only fit one of the two fields.
  bool takes_either_day_ = false;
};

}  // namespace flowrun
