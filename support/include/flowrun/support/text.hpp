#pragma once

// Internal to flowrun: any release may change what is here.

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flowrun {

/// Keeps empty pieces; the empty text has none.
std::vector<std::string> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);

/// The number, if the whole text is one that fits `Number`.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

/// Reads true, yes, on or 1, and their opposites, in any case.
std::optional<bool> parse_bool(std::string_view text);

/// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest(std::string_view word,
                                   const std::vector<std::string>& candidates);
/// Ends a complaint about an unknown word: "; did you mean X?", else "; choose from A, B", else "".
std::string suggest(std::string_view word, const std::vector<std::string>& candidates);

/// Counts characters of UTF-8, not bytes.
std::size_t display_width(std::string_view text);
/// One line that is safe on a terminal, cut with "..." to at most `width` characters.
std::string one_line(std::string_view text, std::size_t width = std::string::npos);
/// The text as one word of a shell command.
std::string shell_quoted(std::string_view text);
/// "1 task", "2 tasks".
std::string counted(std::size_t count, std::string_view noun);

/// The `name` of each.
std::vector<std::string> names_of(const auto& things) {
  std::vector<std::string> names;
  names.reserve(things.size());
  for (const auto& thing : things) names.push_back(thing.name);
  return names;
}
/// At most `most` names, then how many more.
std::string list_briefly(const std::vector<std::string>& names, std::size_t most);

/// So many hexadecimal digits that nobody can guess.
std::string random_name(std::size_t digits = 32);

}  // namespace flowrun
