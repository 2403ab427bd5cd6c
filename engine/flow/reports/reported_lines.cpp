#include "flow/reports/reported_lines.hpp"

#include <fmt/format.h>

#include <flowrun/domain.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {

void record_metric(Task& task, bool is_trial, std::string_view name, double value,
                   std::optional<std::int64_t> step) {
  const std::string safe = one_line(task.store().secrets().masked(std::string(name)), 200);
  task.metric(is_trial && objective_reported_by(safe) ? "command/" + safe : safe, value, step);
}

void ReportedLines::feed(std::string_view bytes) {
  constexpr std::size_t longest_line = 10'000;
  const std::string_view all = unfinished_.append(bytes);
  const std::string_view lines = all.substr(0, all.rfind('\n') + 1);
  for (std::size_t at = 0; (at = lines.find("flowrun-", at)) != std::string_view::npos; ++at) {
    const std::string_view line = lines.substr(at, lines.find_first_of("\r\n", at) - at);
    const std::string_view marker = line.substr(0, line.find(' '));
    const bool is_metric = marker == "flowrun-metric";
    if (!is_metric && marker != "flowrun-progress") continue;
    const std::string_view rest = trim(line.substr(marker.size()));
    const bool is_read = is_metric ? take_metrics(rest) : take_progress(rest);
    // Within a line, it may only be the script's source that is being shown.
    if (is_read || (at > 0 && lines[at - 1] != '\n') || std::exchange(has_complained_, true))
      continue;
    task_->notice(fmt::format("'{}' is not recorded; write {} {}", one_line(line, 80), marker,
                              is_metric ? "NAME=NUMBER... [step=N]" : "DONE/TOTAL [UNIT]"));
  }
  unfinished_.erase(0, std::max(lines.size(), all.size() - std::min(all.size(), longest_line)));
}

bool ReportedLines::take_metrics(std::string_view text) {
  std::vector<std::pair<std::string_view, double>> points;
  std::optional<std::int64_t> step;
  while (!text.empty()) {
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos || equals == 0) return false;
    const std::string_view name = trim(text.substr(0, equals));
    text = trim(text.substr(equals + 1));
    const std::string_view number = text.substr(0, text.find_first_of(" ,"));
    text = trim(text.substr(std::min(text.size(), number.size() + 1)));
    if (name == "step") {
      if (step = parse_number<std::int64_t>(number); !step) return false;
    } else if (const auto value = parse_number<double>(number)) {
      points.emplace_back(name, *value);
    } else {
      return false;
    }
  }
  for (const auto& [name, value] : points) record_metric(*task_, is_trial_, name, value, step);
  return !points.empty();
}

bool ReportedLines::take_progress(std::string_view text) {
  const std::string_view fraction = text.substr(0, text.find(' '));
  const std::vector<std::string> parts = split(fraction, '/');
  if (parts.size() != 2) return false;
  const auto done = parse_number<std::uint64_t>(parts[0]);
  const auto total = parse_number<std::uint64_t>(parts[1]);
  const std::string unit = one_line(trim(text.substr(fraction.size())), 40);
  if (done && total) task_->progress(*done, *total, unit.empty() ? "items" : unit);
  return done && total;
}

}  // namespace flowrun
