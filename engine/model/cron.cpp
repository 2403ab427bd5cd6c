#include "model/cron.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

struct CronUnit {
  std::string_view name;
  unsigned first;
  unsigned last;
  /// The names of its values from `first` on.
  std::string_view words{};

  unsigned value_of(const std::string& text) const {
    const std::vector<std::string> names = split(words, ' ');
    if (const auto named = std::ranges::find(names, text); named != names.end())
      return first + static_cast<unsigned>(named - names.begin());
    const auto number = parse_number<unsigned>(text);
    if (number >= first && number <= last) return *number;
    throw UsageError(fmt::format("'{}' is no {} from {} to {}", text, name, first, last));
  }

  /// Reads a list of `*`, `N` and `N-M`, each with an optional `/STEP`.
  std::bitset<60> read(const std::string& field) const {
    std::bitset<60> values;
    for (const std::string& part : split(field, ',')) {
      const std::string range = part.substr(0, part.find('/'));
      const std::string start = range.substr(0, range.find('-'));
      const bool is_all = range == "*" || range == "?";
      const unsigned low = is_all ? first : value_of(start);
      unsigned high = is_all || range != part ? last : low;
      if (range != start) high = value_of(range.substr(start.size() + 1));
      if (high == 0 && last == 7 && low > 0) high = 7;  // A range that ends on Sunday.
      const unsigned step =
          range == part ? 1 : parse_number<unsigned>(part.substr(range.size() + 1)).value_or(0);
      if (high < low) throw UsageError(fmt::format("the range '{}' runs backwards", range));
      if (step == 0 || step > last)
        throw UsageError(fmt::format("the step in '{}' must be from 1 to {}", part, last));
      for (unsigned value = low; value <= high; value += step) values.set(value);
    }
    return values;
  }
};

std::vector<std::string> cron_fields(const std::string& expression) {
  static const std::map<std::string, std::string> shorthands{{"@hourly", "0 * * * *"},
                                                             {"@daily", "0 0 * * *"},
                                                             {"@weekly", "0 0 * * 0"},
                                                             {"@monthly", "0 0 1 * *"},
                                                             {"@yearly", "0 0 1 1 *"}};
  std::string text = lowercase(trim(expression));
  std::ranges::replace(text, '\t', ' ');
  std::vector<std::string> fields =
      split(shorthands.contains(text) ? shorthands.at(text) : text, ' ');
  std::erase(fields, "");
  if (fields.size() == 5) return fields;
  throw UsageError("it needs five fields in quotes: minute, hour, day, month and weekday");
}

std::tm calendar_of(std::time_t local) {
  std::tm parts{};
  ::gmtime_r(&local, &parts);
  return parts;
}

std::time_t local_time_at(std::time_t time) {
  std::tm parts{};
  ::localtime_r(&time, &parts);
  return time + parts.tm_gmtoff;
}

class ZoneScope {
 public:
  explicit ZoneScope(const std::string& zone) {
    enter(zone.empty() ? std::nullopt : std::optional(zone));
  }
  ZoneScope(const ZoneScope&) = delete;
  ZoneScope& operator=(const ZoneScope&) = delete;
  ~ZoneScope() { enter(before_); }

 private:
  static void enter(const std::optional<std::string>& zone) {
    change_environment({{"TZ", zone}});
    ::tzset();
  }

  std::optional<std::string> before_ = variable("TZ");
};

constexpr std::time_t minute = 60;
constexpr std::time_t hour = 60 * minute;

}  // namespace

Cron::Cron(const std::string& expression, std::string timezone) : timezone_(std::move(timezone)) {
  const fs::path zones = nonempty_variable("TZDIR").value_or("/usr/share/zoneinfo");
  if (!timezone_.empty() && timezone_ != "UTC" && !fs::is_regular_file(zones / timezone_)) {
    throw UsageError(fmt::format("there is no time zone '{}' in {}; write it like Europe/Paris",
                                 timezone_, zones.native()));
  }
  try {
    const std::vector<std::string> fields = cron_fields(expression);
    minutes_ = CronUnit{"minute", 0, 59}.read(fields[0]);
    hours_ = CronUnit{"hour", 0, 23}.read(fields[1]);
    days_ = CronUnit{"day", 1, 31}.read(fields[2]);
    months_ =
        CronUnit{"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"}.read(fields[3]);
    weekdays_ = CronUnit{"weekday", 0, 7, "sun mon tue wed thu fri sat"}.read(fields[4]);
    if (weekdays_[7]) weekdays_.set(0);
    takes_either_day_ = fields[2].find_first_of("*?") != 0 && fields[4].find_first_of("*?") != 0;
    // The calendar repeats itself every 28 years.
    std::time_t day = 0;
    for (; !has_day_of(day); day += 24 * hour) {
      if (day > 24 * hour * 366 * 28) throw UsageError("there is no such day");
    }
  } catch (const UsageError& error) {
    throw UsageError(
        fmt::format("cannot use the cron expression '{}': {}", one_line(expression), error.what()));
  }
}

bool Cron::has_day_of(std::time_t local) const {
  const std::tm parts = calendar_of(local);
  const bool by_day = days_[static_cast<std::size_t>(parts.tm_mday)];
  const bool by_weekday = weekdays_[static_cast<std::size_t>(parts.tm_wday)];
  return months_[static_cast<std::size_t>(parts.tm_mon) + 1] &&
         (takes_either_day_ ? by_day || by_weekday : by_day && by_weekday);
}

bool Cron::has_minute(std::time_t local) const {
  const std::tm parts = calendar_of(local);
  return minutes_[static_cast<std::size_t>(parts.tm_min)] &&
         hours_[static_cast<std::size_t>(parts.tm_hour)] && has_day_of(local);
}

std::int64_t Cron::next_after(std::int64_t time) const {
  const ZoneScope zone(timezone_);
  for (time = time / minute * minute + minute;; time += minute) {
    while (!has_day_of(local_time_at(time) - (2 * hour)) &&
           !has_day_of(local_time_at(time) + (3 * hour)))
      time += hour;
    const std::time_t local = local_time_at(time);
    const bool is_repeated = local_time_at(time - hour) >= local;
    if (is_repeated && hours_.count() < 24) continue;
    for (auto passed = std::min(local, local_time_at(time - minute) + minute); passed <= local;
         passed += minute) {
      if (has_minute(passed)) return time;
    }
  }
}

}  // namespace flowrun
