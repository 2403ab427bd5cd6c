#include <cctype>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/run_diff.hpp"

namespace flowrun::cli::commands {
namespace {

/// So that a wide foreach does not bury the join after it.
constexpr std::size_t most_differences_per_step = 10;
constexpr std::size_t widest_diff_cell = 40;

/// How far a number moved or, if the two cells would look alike, that they are not.
std::string describe_change(const Comparison& row, bool is_time) {
  if (!row.sides[0] || !row.sides[1] || !row.differs()) return "";
  const auto& [before, after] = std::tie(*row.sides[0], *row.sides[1]);
  if (before.value.is_number() && after.value.is_number()) {
    const auto from = before.value.get<double>();
    const auto to = after.value.get<double>();
    if (!is_time) return fmt::format("{:+.4g}", to - from);
    return from > 0 ? fmt::format("{:+.0f}%", 100 * (to - from) / from) : "";
  }
  const bool look_alike =
      one_line(before.text, widest_diff_cell) == one_line(after.text, widest_diff_cell);
  return look_alike ? "other content" : "";
}

void add_section(Table& table, const ComparisonSection& section, bool all) {
  const bool is_time = section.name == "times";
  std::string title = section.name;
  title[0] = static_cast<char>(std::toupper(title[0]));
  table.push_back({title});

  const auto cell = [](const std::optional<Comparison::Side>& side) {
    return side ? one_line(side->text, widest_diff_cell) : "-";
  };
  std::map<std::string, std::size_t> per_step;
  std::size_t equal = 0;
  std::size_t left_out = 0;
  for (const Comparison& row : section.rows) {
    const std::string step = row.name.substr(0, row.name.find_first_of("./"));
    if (!all && !is_time && !row.differs()) {
      ++equal;
    } else if (!all && ++per_step[step] > most_differences_per_step) {
      ++left_out;
    } else {
      table.push_back(
          {"  " + row.name, cell(row.sides[0]), cell(row.sides[1]), describe_change(row, is_time)});
    }
  }
  if (left_out > 0) table.push_back({fmt::format("  ({} more; see --all)", left_out)});
  if (equal > 0) {
    table.push_back({equal == section.rows.size() ? std::string("  (all the same)")
                                                  : fmt::format("  ({} the same)", equal)});
  }
}

Document section_json(const ComparisonSection& section, bool all) {
  Document rows = Document::array();
  for (const Comparison& row : section.rows) {
    if (!all && section.name != "times" && !row.differs()) continue;
    Document& entry = rows.emplace_back(Document{{"name", row.name}, {"same", !row.differs()}});
    if (row.sides[0]) entry["first"] = row.sides[0]->value;
    if (row.sides[1]) entry["second"] = row.sides[1]->value;
  }
  return rows;
}

}  // namespace

int diff(Arguments arguments) {
  CommandLine line("diff RUN OTHER-RUN [OPTION]...",
                   "Shows how two runs differ in code, parameters, results, the last values of "
                   "their metrics, and the time that each step's tasks took together.");
  std::string first_address;
  std::string second_address;
  bool all = false;
  bool json = false;
  line.positional("RUN", first_address, run_help);
  line.positional("OTHER-RUN", second_address, "The run to compare it with");
  line.flag("--all", all, "Also list what is the same, and every task of a wide step");
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);

  Browser browser;
  const RunRecord first = browser.run_only(first_address);
  const RunRecord second = browser.run_only(second_address);
  const std::vector<ComparisonSection> sections = compare_runs(browser, first, second);
  if (json) {
    Document answer{{"first", first.name()}, {"second", second.name()}};
    for (const ComparisonSection& section : sections)
      answer[section.name] = section_json(section, all);
    print_json(answer);
    return 0;
  }
  Table table{{"", first.name(), second.name(), "CHANGE"}};
  for (const ComparisonSection& section : sections) {
    if (!section.rows.empty()) add_section(table, section, all);
  }
  print(format_table(table));
  print(edited_lines(browser, first, second));
  return 0;
}

}  // namespace flowrun::cli::commands
