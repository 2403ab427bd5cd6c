#include "inspecting/trial_table.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/text.hpp>

#include "console.hpp"

namespace flowrun::cli {
namespace {

using Cells = Sheet::value_type;

/// Columns are in this order, and those of one kind in the order that trials first have them.
enum class Kind : std::uint8_t { identity, score, standing, hyperparameter, result };

struct Entry {
  Kind kind;
  std::string name;
  std::optional<Scalar> value;
};

std::vector<Entry> entries_of(const TrialRow& row) {
  std::vector<Entry> entries{{Kind::identity, "trial", row.task.name},
                             {Kind::identity, "status", std::string(name_of(row.task.status))}};
  for (std::size_t i = 0; i < row.scores.size(); ++i)
    entries.push_back({Kind::score, row.scores[i].name, row.score(i)});
  const auto add_flag = [&](const char* name, bool flag) {
    const bool is_known = row.task.status == Status::succeeded;
    entries.push_back(
        {Kind::standing, name, is_known ? std::optional<Scalar>(flag) : std::nullopt});
  };
  if (row.scores.size() > 1) add_flag("front", row.is_on_front);
  if (!row.goals().constraints.empty()) add_flag("feasible", row.state.is_feasible());
  entries.push_back({Kind::standing, "seconds", row.seconds});
  for (const Suggestion& each : row.state.suggestions)
    entries.push_back({Kind::hyperparameter, each.name, each.value});
  for (const NamedNumber& each : row.results)
    entries.push_back({Kind::result, each.name, each.value});
  return entries;
}

using Column = std::pair<Kind, std::string>;

std::vector<Column> columns_of(const std::vector<TrialRow>& rows) {
  std::vector<Column> columns{{Kind::identity, "trial"}, {Kind::identity, "status"}};
  if (rows.empty())
    columns.insert(columns.end(), {{Kind::score, "score"}, {Kind::standing, "seconds"}});
  for (const TrialRow& row : rows) {
    for (const auto& [kind, name, value] : entries_of(row)) {
      if (std::ranges::count(columns, Column(kind, name)) == 0) columns.emplace_back(kind, name);
    }
  }
  std::ranges::stable_sort(columns, {}, &Column::first);
  return columns;
}

/// A result that shares its name with another column is told from that by a prefix.
std::vector<std::string> headings_of(const std::vector<Column>& columns) {
  std::vector<std::string> headings;
  for (const auto& [kind, name] : columns) {
    const bool is_result = kind == Kind::result || (kind == Kind::score && name != "score");
    const bool is_ambiguous = is_result && std::ranges::count(columns, name, &Column::second) > 1;
    headings.push_back(is_ambiguous ? "result." + name : name);
  }
  return headings;
}

/// Numbers by size, then text, then what is missing.
std::tuple<int, double, std::string> order_of(const std::optional<Scalar>& cell) {
  if (!cell) return {2, 0, ""};
  const std::string text = to_string(*cell);
  if (const auto number = parse_number<double>(text)) return {0, nan_as_worst(*number), ""};
  return {1, 0, text};
}

/// The feasible trials first, and the best of those first.
std::tuple<int, double, std::string> order_by_score(const TrialRow& row, std::size_t objective) {
  const double loss = row.goals().objectives[objective].oriented(row.scores[objective].value);
  return {row.state.is_feasible() ? 0 : 1, nan_as_worst(loss), ""};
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

std::vector<Importance> by_objective(std::vector<Importance> importances, std::size_t objective) {
  std::ranges::stable_sort(importances, std::greater(),
                           [&](const Importance& each) { return each.shares[objective]; });
  return importances;
}

}  // namespace

Sheet sheet_of(const std::vector<TrialRow>& rows) {
  const std::vector<Column> columns = columns_of(rows);
  const std::vector<std::string> headings = headings_of(columns);
  Sheet sheet{Cells(headings.begin(), headings.end())};
  for (const TrialRow& row : rows) {
    Cells& cells = sheet.emplace_back(columns.size());
    for (auto& [kind, name, value] : entries_of(row))
      cells.begin()[std::ranges::find(columns, Column(kind, name)) - columns.begin()] =
          std::move(value);
  }
  return sheet;
}

Sheet sheet_of(const std::vector<StudyImportances>& studies) {
  Sheet sheet{Cells{"study", "objective", "hyperparameter", "importance"}};
  for (const auto& [study, objectives, importances] : studies) {
    for (std::size_t i = 0; i < objectives.size(); ++i) {
      for (const auto& [hyperparameter, shares] : by_objective(importances, i))
        sheet.push_back({study, objectives[i], hyperparameter, std::round(shares[i] * 1e3) / 1e3});
    }
  }
  return sheet;
}

std::string as_table(const Sheet& sheet) {
  Table table;
  for (const Cells& cells : sheet) {
    table.emplace_back();
    for (const auto& cell : cells) table.back().push_back(brief(cell.value_or("")));
  }
  return format_table(table);
}

std::string as_csv(const Sheet& sheet) {
  std::string text;
  for (const Cells& cells : sheet) text += csv_line(cells);
  return text;
}

void sort_trials(std::vector<TrialRow>& rows, const std::string& column) {
  if (column == "score") sort_best_first(rows);
  if (column == "score" || column == "trial") return;
  const std::vector<Column> columns = columns_of(rows);
  const std::vector<std::string> headings = headings_of(columns);
  const auto position =
      static_cast<std::size_t>(std::ranges::find(headings, column) - headings.begin());
  if (position == headings.size())
    throw UsageError(fmt::format("there is no column '{}'{}", column, suggest(column, headings)));
  std::multimap<std::tuple<int, double, std::string>, TrialRow> sorted;
  const Sheet sheet = sheet_of(rows);
  for (std::size_t line = 1; TrialRow& row : rows) {
    auto order = order_of(sheet[line++][position]);
    for (std::size_t i = 0; i < row.scores.size(); ++i) {
      if (columns[position] == Column(Kind::score, row.scores[i].name))
        order = order_by_score(row, i);
    }
    sorted.emplace(std::move(order), std::move(row));
  }
  std::ranges::move(std::views::values(sorted), rows.begin());
}

Document trials_as_json(Browser& browser, const std::vector<TrialRow>& rows) {
  const auto json_of = [&](const auto& value) {
    return as_json(browser.artifacts(), from_cbor(encode(value)));
  };
  Document entries = Document::array();
  for (const TrialRow& row : rows) {
    std::map<std::string, std::optional<double>> scores;
    for (std::size_t i = 0; i < row.scores.size(); ++i) scores[row.scores[i].name] = row.score(i);
    std::map<std::string, double> results;
    for (const auto& [name, value] : row.results) results[name] = value;
    entries.push_back({{"task", row.task.name},
                       {"number", row.task.indices().back()},
                       {"status", name_of(row.task.status)},
                       {"reused", row.task.reused()},
                       {"score", json_of(row.score())},
                       {"scores", json_of(scores)},
                       {"results", json_of(results)},
                       {"feasible", row.state.is_feasible()},
                       {"front", row.is_on_front},
                       {"seconds", json_of(row.seconds)},
                       {"error", row.error.empty() ? Document() : Document(row.error)},
                       {"parameters", json_of(row.parameters())}});
  }
  return entries;
}

Document importances_as_json(const std::vector<StudyImportances>& studies) {
  const Sheet sheet = sheet_of(studies);
  Document entries = Document::array();
  for (const Cells& cells : sheet | std::views::drop(1)) {
    Document& entry = entries.emplace_back();
    for (std::size_t i = 0; i < cells.size(); ++i)
      std::visit([&](const auto& value) { entry[to_string(*sheet[0][i])] = value; }, *cells[i]);
  }
  return entries;
}

std::string describe_importances(const std::vector<StudyImportances>& studies) {
  std::string text;
  for (const auto& [study, objectives, importances] : studies) {
    for (std::size_t i = 0; i < objectives.size(); ++i) {
      std::vector<std::string> parts;
      for (const auto& [hyperparameter, shares] : by_objective(importances, i))
        parts.push_back(fmt::format("{} {:.0f}%", hyperparameter, 100 * shares[i]));
      text +=
          one_line(fmt::format("Importance for {}: {}", objectives[i], list_briefly(parts, 8))) +
          "\n";
    }
  }
  return text;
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
