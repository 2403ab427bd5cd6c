#include "console.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>

namespace flowrun::cli {
namespace {

/// From 1970 to 9999. An imported run may hold any number.
bool is_date(double unix_seconds) { return unix_seconds >= 0 && unix_seconds < 253'402'214'400; }

std::string format_calendar(double unix_seconds, std::tm* (*convert)(const std::time_t*, std::tm*),
                            const char* pattern) {
  if (!is_date(unix_seconds)) return "";
  const auto seconds = static_cast<std::time_t>(unix_seconds);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, convert(&seconds, &parts))};
}

}  // namespace

void print(std::string_view text) { write_all(STDOUT_FILENO, text, "standard output"); }
void print_json(const Document& json) { print(json_text(json, 2) + "\n"); }

std::string format_table(const Table& rows, std::string_view indent) {
  std::vector<std::size_t> widths;
  std::vector<bool> filled;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    filled.resize(widths.size());
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], display_width(row[i]));
      if (!row[i].empty() && (&row != rows.data() || rows.size() == 1)) filled[i] = true;
    }
  }
  std::string text;
  std::string line;
  for (const auto& row : rows) {
    line = indent;
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (filled[i])
        line.append(one_line(row[i])).append(widths[i] - display_width(row[i]) + 2, ' ');
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string format_time(double unix_seconds) {
  return format_calendar(unix_seconds, ::localtime_r, "%F %T");
}

Document json_time(std::optional<double> unix_seconds) {
  if (!unix_seconds || !is_date(*unix_seconds)) return nullptr;
  const auto milliseconds = static_cast<std::int64_t>(*unix_seconds * 1000) % 1000;
  return fmt::format("{}.{:03}Z", format_calendar(*unix_seconds, ::gmtime_r, "%FT%T"),
                     milliseconds);
}

}  // namespace flowrun::cli
