#pragma once

#include <string>
#include <vector>

namespace flowrun::cli {

/// What a command takes, for its help and for completion. A value that is named like `a|b` is one
/// of those words.
struct Syntax {
  struct Operand {
    std::string name;
    std::string help;
  };
  struct Option {
    /// Such as "--follow".
    std::string spelling;
    /// What the help calls its value. Empty for a flag.
    std::string value;
    /// Such as "-f", or empty.
    std::string short_spelling{};
    std::string help{};
    /// The heading that it stands under.
    std::string group{};
  };

  /// What follows `flowrun`, with a line for each form.
  std::string usage;
  std::string description;
  std::vector<Operand> operands{};
  std::vector<Option> options{};
  std::string footer{};
};

std::string usage_of(const Syntax& syntax);
std::string help_of(const Syntax& syntax);
/// One entry of a help text: the term, and beside it the wrapped meaning.
std::string help_row(const std::string& term, const std::string& meaning);

}  // namespace flowrun::cli
