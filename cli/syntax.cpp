#include "syntax.hpp"

#include <algorithm>

#include <flowrun/support/text.hpp>

namespace flowrun::cli {
namespace {

constexpr std::size_t help_width = 100;
constexpr std::size_t meaning_column = 32;

/// For a text that starts in column `indent`.
std::string wrapped(const std::string& text, std::size_t indent) {
  std::string lines;
  std::size_t column = indent;
  for (const std::string& word : split(text, ' ')) {
    if (column > indent && column + 1 + display_width(word) > help_width) {
      lines.append("\n").append(indent, ' ');
      column = indent;
    } else if (column > indent) {
      lines += ' ';
      ++column;
    }
    lines += word;
    column += display_width(word);
  }
  return lines + "\n";
}

std::string term_of(const Syntax::Option& option) {
  return (option.short_spelling.empty() ? "    " : option.short_spelling + ", ") + option.spelling +
         (option.value.empty() ? "" : " " + option.value);
}

}  // namespace

std::string usage_of(const Syntax& syntax) {
  std::string text;
  for (const std::string& form : split(syntax.usage, '\n'))
    text += (text.empty() ? "Usage: flowrun " : "\n       flowrun ") + form;
  return text;
}

std::string help_row(const std::string& term, const std::string& meaning) {
  const std::size_t width = 2 + display_width(term);
  const std::string gap = width + 2 > meaning_column ? "\n" + std::string(meaning_column, ' ')
                                                     : std::string(meaning_column - width, ' ');
  return "  " + term + gap + wrapped(meaning, meaning_column);
}

std::string help_of(const Syntax& syntax) {
  std::string text = usage_of(syntax) + "\n\n" + wrapped(syntax.description, 0);
  if (!syntax.operands.empty()) text += "\nArguments:\n";
  for (const auto& [name, help] : syntax.operands) text += help_row(name, help);

  std::vector<std::string> groups;
  for (const Syntax::Option& option : syntax.options) {
    if (std::ranges::count(groups, option.group) == 0) groups.push_back(option.group);
  }
  for (const std::string& group : groups) {
    text += "\n" + group + ":\n";
    for (const Syntax::Option& option : syntax.options) {
      if (option.group == group) text += help_row(term_of(option), option.help);
    }
  }
  return text + syntax.footer;
}

}  // namespace flowrun::cli
