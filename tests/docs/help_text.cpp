#include "docs/help_text.hpp"

#include <algorithm>
#include <ranges>

#include <flowrun/support/text.hpp>

#include "docs/page.hpp"

namespace flowrun::testing {

HelpText HelpText::parse(const std::string& text) {
  constexpr std::size_t deepest_term = 6;
  HelpText help;
  std::string heading;
  std::string term;
  bool is_usage = true;
  for (const std::string& line : split(text, '\n')) {
    const std::string content(trim(line));
    if (line.empty()) {
      is_usage = false;
      heading.clear();
    } else if (is_usage) {
      help.usage.push_back(line.substr(line.find("flowrun")));
    } else if (heading.empty()) {
      if (line.ends_with(':')) heading = line.substr(0, line.size() - 1);
    } else if (line.find_first_not_of(' ') > deepest_term) {
      help.groups[heading][term] += content;
    } else {
      const std::size_t gap = std::min(content.find("  "), content.size());
      term = content.substr(0, gap);
      help.groups[heading][term] = trim(content.substr(gap));
    }
  }
  return help;
}

std::set<std::string> HelpText::terms() const {
  std::set<std::string> all;
  for (const auto& [heading, entries] : groups)
    std::ranges::copy(std::views::keys(entries), std::inserter(all, all.end()));
  return all;
}

std::set<std::string> HelpText::spellings() const {
  std::set<std::string> all;
  std::set<std::string> places = terms();
  // A program that makes remote calls prints nothing else.
  if (places.empty()) places.insert(usage.begin(), usage.end());
  for (const std::string& place : places)
    std::ranges::copy(captures(place, R"((?:^|[ \[])(--?[a-z][\w-]*))"),
                      std::inserter(all, all.end()));
  return all;
}

}  // namespace flowrun::testing
