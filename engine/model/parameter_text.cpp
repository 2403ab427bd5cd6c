#include "model/parameter_text.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

namespace flowrun {
namespace {

bool is_number(std::string_view type) { return type.size() <= 3 && type.find_first_of("iuf") == 0; }

[[noreturn]] void refuse(std::string_view text, std::string_view problem) {
  throw UsageError(fmt::format("'{}' {}", one_line(text, 60), problem));
}

Document parse_any_number(std::string_view text, std::string_view type) {
  if (!type.starts_with('f')) {
    if (const auto number = parse_number<std::int64_t>(text)) return *number;
    if (const auto number = parse_number<std::uint64_t>(text)) return *number;
  }
  const auto number = parse_number<double>(text);
  if (!number || std::isnan(*number))
    refuse(text, type.starts_with('f') ? "is not a number" : "is not a whole number");
  return *number;
}

/// Cuts at each of the separators that is outside all brackets and quotes.
std::vector<std::string_view> split_outermost(std::string_view text, std::string_view separators) {
  constexpr std::string_view openers = "[({";
  constexpr std::string_view closers = "])}";
  std::vector<std::string_view> pieces;
  std::string expected;
  std::size_t start = 0;
  char previous = ',';
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (expected.ends_with('"') || expected.ends_with('\'')) {
      if (c == '\\' && expected.back() == '"') ++i;
      if (c == expected.back()) expected.pop_back();
    } else if ((c == '"' || c == '\'') &&
               std::string_view("[({,:\n").find(previous) != std::string_view::npos) {
      expected += c;  // Elsewhere it is an apostrophe.
    } else if (const std::size_t kind = openers.find(c); kind != std::string_view::npos) {
      expected += closers[kind];
    } else if (closers.find(c) != std::string_view::npos) {
      if (!expected.ends_with(c)) refuse(text, fmt::format("has a {} that closes nothing", c));
      expected.pop_back();
    } else if (expected.empty() && separators.find(c) != std::string_view::npos) {
      pieces.push_back(trim(text.substr(start, i - start)));
      start = i + 1;
    }
    if (c != ' ' && c != '\t') previous = c;
  }
  if (!expected.empty())
    refuse(text, fmt::format("lacks a closing {}; if the shell split it, put it in quotes",
                             expected.back()));
  pieces.push_back(trim(text.substr(start)));
  return pieces;
}

Document parse_element(std::string_view text, std::string_view type) {
  const auto is_quoted_by = [&](char quote) {
    return text.size() >= 2 && text.starts_with(quote) && text.ends_with(quote);
  };
  if (is_quoted_by('"')) return parse_json(text);
  if (is_quoted_by('\'')) return text.substr(1, text.size() - 2);
  if (text.empty()) throw UsageError("the list has an empty element");
  if (is_number(type) && text == "000")
    refuse(text, "looks like the end of a number with a thousands separator; leave that out");
  if (is_textual(type) && text.find('\n') != std::string_view::npos)
    refuse(text, "is on several lines of a list with commas; put each element in quotes");
  if (type.starts_with('f') && is_number(type) && text.size() > 1 && text[0] == '0' &&
      text[1] >= '0' && text[1] <= '9') {
    refuse(text, "looks like the end of a number with a decimal comma; write a point");
  }
  return parse_typed(text, type);
}

Document parse_list(std::string_view text, std::string_view element) {
  std::vector<std::string_view> pieces = split_outermost(text, ",");
  const bool bracketed = (text.starts_with('[') && text.ends_with(']')) ||
                         (text.starts_with('(') && text.ends_with(')'));
  if (bracketed && pieces.size() == 1)
    pieces = split_outermost(trim(text.substr(1, text.size() - 2)), ",");
  if (pieces.size() == 1) {  // With no comma: one to a line or, for numbers, apart by blanks.
    pieces = split_outermost(pieces[0], is_number(element) ? " \t\n" : "\n");
    std::erase(pieces, "");
  } else if (pieces.back().empty()) {
    pieces.pop_back();
  }
  Document list = Document::array();
  for (const std::string_view piece : pieces) list.push_back(parse_element(piece, element));
  return list;
}

}  // namespace

bool is_textual(std::string_view type) {
  return type == "string" || type == "file" || type == "directory";
}

Document parse_typed(std::string_view text, std::string_view type) {
  if (is_textual(type)) return text;
  if (constexpr std::string_view opening = "optional<"; type.starts_with(opening)) {
    return text == "null"
               ? Document()
               : parse_typed(text, type.substr(opening.size(), type.size() - opening.size() - 1));
  }
  text = trim(text);
  if (is_number(type)) return parse_any_number(text, type);
  if (type == "seconds") return Seconds(parse_duration(text)).count();
  if (const auto element = element_type(type)) return parse_list(text, *element);
  if (type != "bool") return parse_json(text);
  const auto truth = parse_bool(text);
  if (!truth) refuse(text, "is neither true nor false");
  return *truth;
}

std::string as_list(const std::vector<std::string>& words) try {
  return Document(words).dump();
} catch (const Document::exception&) {
  throw UsageError("the command and its options must be UTF-8");
}

std::optional<std::string> addressed_type(std::string_view type) {
  constexpr std::string_view opening = "address<";
  if (!type.starts_with(opening)) return std::nullopt;
  return std::string(type.substr(opening.size(), type.size() - opening.size() - 1));
}

}  // namespace flowrun
