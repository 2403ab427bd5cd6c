#include "docs/shell_line.hpp"

#include <algorithm>
#include <regex>
#include <span>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun::testing {
namespace {

using Lines = std::vector<std::string>;

Lines steady(Lines lines) {
  static const std::regex date(R"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)");
  static const std::regex duration(R"(\b\d[\d.]*(ms|s|m|h)\b( ?\d+[sm]\b)?)");
  static const std::regex memory(R"(\b\d[\d.]* [KMG]iB)");
  static const std::regex gap(" +");
  for (std::string& line : lines) {
    line = std::regex_replace(std::regex_replace(line, date, "DATE"), duration, "TIME");
    line = std::regex_replace(line, memory, "MEMORY");
    line = std::string(trim(std::regex_replace(line, gap, " ")));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

bool fits(std::span<const std::string> shown, std::span<const std::string> printed) {
  if (shown.empty()) return printed.empty();
  if (shown[0] == "...")
    return fits(shown.subspan(1), printed) || (!printed.empty() && fits(shown, printed.subspan(1)));
  return !printed.empty() && shown[0] == printed[0] && fits(shown.subspan(1), printed.subspan(1));
}

/// The words of each command in a line, with their quotes.
std::vector<Lines> simple_commands(const std::string& line) {
  std::vector<Lines> commands(1);
  for (const std::string& word : captures(line, R"(([|&;]+|(?:'[^']*'|"[^"]*"|[^\s'"|&;])+))")) {
    if (word.starts_with('#')) break;
    if (word.find_first_of("|&;") == 0) {
      commands.emplace_back();
    } else {
      commands.back().push_back(word);
    }
  }
  return commands;
}

}  // namespace

std::vector<ShellLine> shell_lines(const Block& block) {
  std::vector<ShellLine> lines;
  const bool has_prompts = block.language == "console";
  if (!has_prompts && block.language != "sh") return lines;
  for (const std::string& line : block.lines) {
    if (!lines.empty() && lines.back().text.ends_with('\\')) {
      lines.back().text.pop_back();
      lines.back().text += line;
    } else if (!has_prompts || line.starts_with("$ ")) {
      lines.push_back({line.substr(has_prompts ? 2 : 0)});
    } else if (lines.empty()) {
      throw Error(block.place + " has output before any command");
    } else {
      lines.back().output.push_back(line);
    }
  }
  return lines;
}

std::vector<std::vector<std::string>> flowrun_calls(const std::string& line) {
  const auto is_no_assignment = [](const std::string& word) {
    return word.find('=') == std::string::npos;
  };
  std::vector<Lines> calls;
  for (const Lines& words : simple_commands(line)) {
    auto program = std::ranges::find_if(words, is_no_assignment);
    if (words.end() - program > 2 && *program == "ssh") program += 2;
    if (program != words.end() && fs::path(*program).filename() == "flowrun")
      calls.emplace_back(program + 1, std::find(program, words.end(), "--"));
  }
  return calls;
}

bool is_as_shown(const std::vector<std::string>& shown, const std::string& printed) {
  return fits(steady(shown), steady(split(printed, '\n')));
}

}  // namespace flowrun::testing
