#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace flowrun::testing {

/// What `--help` printed, taken apart.
struct HelpText {
  /// Each form, from `flowrun` on.
  std::vector<std::string> usage{};
  /// The meaning of each term, such as "-o, --output FILE", under each heading.
  std::map<std::string, std::map<std::string, std::string>> groups{};

  static HelpText parse(const std::string& text);

  /// Those of all groups.
  std::set<std::string> terms() const;
  /// Each spelling of each option, such as "-o" and "--output".
  std::set<std::string> spellings() const;
};

}  // namespace flowrun::testing
