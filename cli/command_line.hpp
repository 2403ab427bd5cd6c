#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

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
    /// The heading that the option stands under in the help.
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

using Arguments = std::span<const std::string>;

inline constexpr const char* misplaced_at =
    "--at goes before all else, as in: flowrun --at cluster runs";

/// Thrown in answer to `--help`.
struct HelpWanted : std::exception {
  explicit HelpWanted(Syntax taken) : syntax(std::move(taken)) {}

  Syntax syntax;
};

/// Every command describes itself in answer to `--help`, before it does anything else.
Syntax syntax_of(int (*command)(Arguments));

/// One command's options. It keeps CLI11, which is slow to compile, to a single file.
class CommandLine {
 public:
  using Handler = std::function<void(const std::string&)>;

  /// `usage` has a line for each form of the command.
  CommandLine(const std::string& usage, const std::string& description);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  // `names` is such as "-f,--follow". All targets must outlive `parse`.
  void flag(const std::string& names, bool& target, const std::string& help);
  // `handle` is called for each occurrence.
  void flag(const std::string& names, std::function<void()> handle, const std::string& help);
  void option(const std::string& names, const std::string& value, Handler handle,
              const std::string& help);
  void positional(const std::string& name, std::string& target, const std::string& help,
                  bool required = true);
  /// Takes the words after the last positional.
  void rest(std::vector<std::string>& target);
  /// Takes the words after the last positional, and gives them an entry in the help.
  void rest(const std::string& name, std::vector<std::string>& target, const std::string& help);
  /// The heading of the options that are declared from here on.
  void group(const std::string& title);
  /// A flag that flowrun passes to itself. It is accepted, and listed nowhere.
  void internal_flag(const std::string& name);
  void footer(const std::string& text);

  /// Throws `UsageError` or `HelpWanted`.
  void parse(Arguments arguments);

  /// Nothing if there is no such option.
  std::optional<bool> takes_value(const std::string& spelling) const;
  std::vector<std::string> long_names() const;

 private:
  void describe(const std::string& names, const std::string& value, const std::string& help);

  struct State;
  std::unique_ptr<State> state_;
};

inline CommandLine::Handler into(std::string& target) {
  return [&target](const std::string& text) { target = text; };
}

inline CommandLine::Handler into(std::vector<std::string>& target) {
  return [&target](const std::string& text) { target.push_back(text); };
}

/// 0 stands for any free port.
CommandLine::Handler into_port(std::optional<int>& target);

template <class Number>
CommandLine::Handler into(std::optional<Number>& target, std::type_identity_t<Number> least) {
  return [&target, least](const std::string& text) {
    target = parse_number<Number>(text);
    if (target >= least) return;
    throw UsageError("expected a whole number from " + std::to_string(least) + ", but found '" +
                     text + "'");
  };
}

}  // namespace flowrun::cli
