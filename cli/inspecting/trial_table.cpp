#include "inspecting/trial_table.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/text.hpp>

#include "console.hpp"
#include "core/tuning/study.hpp"

namespace flowrun::cli {
namespace {

using Cells = std::vector<std::optional<Scalar>>;

/// The fixed ones, then the hyperparameters in the order that trials first asked for them.
std::vector<std::string> columns_of(const std::vector<TrialRow>& rows) {
  std::vector<std::string> names;
  for (const TrialRow& row : rows) {
    for (const Suggestion& suggestion : row.task.trial->suggestions) {
      if (std::ranges::count(names, suggestion.name) == 0) names.push_back(suggestion.name);
    }
  }
  names.insert(names.begin(), {"trial", "status", "score", "seconds"});
  return names;
}

std::optional<Scalar> value_in(const TrialRow& row, const std::string& name) {
  const auto found = row.parameters.find(name);
  return found == row.parameters.end() ? std::nullopt : std::optional(found->second);
}

Cells cells_of(const TrialRow& row, const std::vector<std::string>& columns) {
  Cells cells{row.task.name, std::string(name_of(row.task.status)), row.score, row.seconds};
  while (cells.size() < columns.size()) cells.push_back(value_in(row, columns[cells.size()]));
  return cells;
}

/// Numbers by size, then text, then what is missing.
std::tuple<int, double, std::string> order_of(const std::optional<Scalar>& cell) {
  if (!cell) return {2, 0, ""};
  const std::string text = to_string(*cell);
  if (const auto number = parse_number<double>(text)) return {0, nan_as_worst(*number), ""};
  return {1, 0, text};
}

/// A spreadsheet would take text that starts like a formula for one, unless an apostrophe leads.
std::string csv_field(const std::optional<Scalar>& cell) {
  if (!cell) return "";
  std::string text = to_string(*cell);
  const auto* real = std::get_if<double>(&*cell);
  if (!std::holds_alternative<std::string>(*cell) && (!real || std::isfinite(*real))) return text;
  const bool is_like_formula =
      text.find_first_of("\t\r") == 0 || trim(text).find_first_of("=+-@") == 0;
  std::string field = is_like_formula ? "\"'" : "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

std::string csv_line(const Cells& cells) {
  std::vector<std::string> fields(cells.size());
  std::ranges::transform(cells, fields.begin(), csv_field);
  return fmt::format("{}\n", fmt::join(fields, ","));
}

}  // namespace

std::vector<TrialRow> read_trials(Browser& browser, const RunRecord& run,
                                  const std::string& prefix) {
  std::vector<TrialRow> rows;
  for (const TaskRecord& task : browser.tasks(run, prefix)) {
    if (!task.trial || task.attempts == 0 || task.status == Status::skipped) continue;
    TrialRow& row = rows.emplace_back(task, point_of(task.trial->suggestions));
    const AttemptRecord last = *browser.last_attempt(task);
    if (last.finished) row.seconds = std::round((*last.finished - last.started) * 1e3) / 1e3;
    if (last.failure) row.error = last.failure->cause;
    if (task.status == Status::succeeded) {
      row.score = load_artifact<double>(browser.artifacts(), task.artifacts.at(0).artifact);
      continue;
    }
    for (const Metric& point : browser.catalog().metrics(task.origin)) {
      if (point.name == Trial::reported_metric) row.score = point.value;
    }
  }
  return rows;
}

void sort_trials(std::vector<TrialRow>& rows, const std::string& column) {
  const std::vector<std::string> columns = columns_of(rows);
  const auto position =
      static_cast<std::size_t>(std::ranges::find(columns, column) - columns.begin());
  if (position == columns.size())
    throw UsageError(fmt::format("there is no column '{}'{}", column, suggest(column, columns)));
  if (column == "score") {
    std::ranges::stable_sort(rows, {}, [](const TrialRow& row) {
      const double score = row.score.value_or(std::nan(""));
      return std::pair(row.task.status != Status::succeeded,
                       nan_as_worst(row.task.trial->maximize ? -score : score));
    });
  } else if (column != "trial") {
    std::ranges::stable_sort(
        rows, {}, [&](const TrialRow& row) { return order_of(cells_of(row, columns)[position]); });
  }
}

std::string trials_as_table(const std::vector<TrialRow>& rows) {
  const std::vector<std::string> columns = columns_of(rows);
  Table table{columns};
  for (const TrialRow& row : rows) {
    table.emplace_back();
    for (const auto& cell : cells_of(row, columns))
      table.back().push_back(brief(cell.value_or("")));
  }
  return format_table(table);
}

std::string trials_as_csv(const std::vector<TrialRow>& rows) {
  const std::vector<std::string> columns = columns_of(rows);
  std::string text = csv_line({columns.begin(), columns.end()});
  for (const TrialRow& row : rows) text += csv_line(cells_of(row, columns));
  return text;
}

Document trials_as_json(Browser& browser, const std::vector<TrialRow>& rows) {
  const auto json_of = [&](const auto& value) {
    return as_json(browser.artifacts(), from_cbor(encode(value)));
  };
  Document entries = Document::array();
  for (const TrialRow& row : rows) {
    entries.push_back({{"task", row.task.name},
                       {"number", row.task.indices().back()},
                       {"status", name_of(row.task.status)},
                       {"reused", row.task.reused()},
                       {"score", json_of(row.score)},
                       {"seconds", json_of(row.seconds)},
                       {"error", row.error.empty() ? Document() : Document(row.error)},
                       {"parameters", json_of(row.parameters)}});
  }
  return entries;
}

std::string brief(const Scalar& value) {
  const auto* real = std::get_if<double>(&value);
  return real ? fmt::format("{:.6g}", *real) : to_string(value);
}

std::string describe_point(const Point& point) {
  std::vector<std::string> assignments;
  for (const auto& [name, value] : point) assignments.push_back(name + "=" + brief(value));
  return one_line(fmt::to_string(fmt::join(assignments, " ")));
}

}  // namespace flowrun::cli
