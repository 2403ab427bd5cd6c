#pragma once

#include <nlohmann/json.hpp>

#include "inspecting/browser.hpp"

namespace flowrun::cli {

/// One thing that two runs are compared by.
struct Comparison {
  struct Side {
    std::string text;
    /// For a long value, its type, preview and digest.
    Document value;
    /// Two sides have the same identity exactly if their values are equal.
    std::string identity;
  };

  std::string name;
  /// A side is empty if its run lacks the thing compared.
  std::array<std::optional<Side>, 2> sides{};

  bool differs() const {
    return !sides[0] || !sides[1] || sides[0]->identity != sides[1]->identity;
  }
};

struct ComparisonSection {
  /// "setup", "code", "parameters", "results", "metrics" or "times".
  std::string name;
  std::vector<Comparison> rows;
};

/// Everything that the runs can be compared by, whether it differs or not. Tasks go by name.
std::vector<ComparisonSection> compare_runs(Browser& browser, const RunRecord& first,
                                            const RunRecord& second);

/// The section "code" alone.
std::vector<Comparison> compare_code(Browser& browser, const RunRecord& first,
                                     const RunRecord& second);

/// The lines that differ in the source files that are kept with both runs, as a unified diff.
std::string edited_lines(Browser& browser, const RunRecord& first, const RunRecord& second);

}  // namespace flowrun::cli
