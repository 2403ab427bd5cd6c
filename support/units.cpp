#include <array>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

namespace flowrun {
namespace {

using Units = std::map<std::string, double>;

/// Consumes a number and its unit from the front of `text`.
std::optional<double> take_quantity(std::string_view& text, const Units& units) {
  constexpr std::string_view digits = "0123456789.";
  const std::size_t unit_start = std::min(text.find_first_not_of(digits), text.size());
  const std::size_t end = std::min(text.find_first_of(digits, unit_start), text.size());
  const auto number = parse_number<double>(text.substr(0, unit_start));
  const auto unit = units.find(lowercase(trim(text.substr(unit_start, end - unit_start))));
  text.remove_prefix(end);
  if (!number || unit == units.end()) return std::nullopt;
  return *number * unit->second;
}

}  // namespace

std::chrono::milliseconds parse_duration(std::string_view text) {
  static const Units units{{"ms", 1},    {"s", 1e3},   {"sec", 1e3}, {"m", 6e4},
                           {"min", 6e4}, {"h", 3.6e6}, {"d", 8.64e7}};
  constexpr double century = 3.2e12;
  const std::string spelled =
      std::string(trim(text)) + (parse_number<double>(trim(text)) ? "s" : "");
  std::string_view rest = spelled;
  double total = 0;
  do {
    const auto part = take_quantity(rest, units);
    total += part.value_or(0);
    if (!part || total > century) {
      throw UsageError(fmt::format("'{}' is not a duration such as 30s, 5m or 1h30m", text));
    }
  } while (!rest.empty());
  return std::chrono::milliseconds(std::llround(std::ceil(total)));
}

std::uint64_t parse_size(std::string_view text) {
  static const Units units{{"", 1},      {"b", 1},        {"k", 0x1p10}, {"ki", 0x1p10},
                           {"kb", 1e3},  {"kib", 0x1p10}, {"m", 0x1p20}, {"mi", 0x1p20},
                           {"mb", 1e6},  {"mib", 0x1p20}, {"g", 0x1p30}, {"gi", 0x1p30},
                           {"gb", 1e9},  {"gib", 0x1p30}, {"t", 0x1p40}, {"ti", 0x1p40},
                           {"tb", 1e12}, {"tib", 0x1p40}};
  std::string_view rest = trim(text);
  const auto bytes = take_quantity(rest, units);
  if (!bytes || !rest.empty() || *bytes > 0x1p62) {
    throw UsageError(fmt::format("'{}' is not a size such as 512MiB or 4GiB", text));
  }
  return static_cast<std::uint64_t>(*bytes);
}

std::string format_duration(Seconds duration) {
  const double seconds = duration.count();
  if (seconds < 0.9995) return fmt::format("{:.0f}ms", seconds * 1000);
  if (seconds < 59.95) return fmt::format("{:.1f}s", seconds);
  const long long whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, units.at(unit));
}

}  // namespace flowrun
