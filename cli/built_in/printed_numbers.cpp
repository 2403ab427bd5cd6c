#include "built_in/printed_numbers.hpp"

#include <map>
#include <regex>

#include <flowrun/support/text.hpp>

namespace flowrun::cli {
namespace {

/// No number is spelt with more, and a regular expression must not be let loose on a long line.
constexpr std::size_t longest_value = 100;

bool is_in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || (c & 0x80);
}

/// Where the name that goes on at `end` begins. `val/loss` and `top-1` are one name each.
std::size_t start_of_name(std::string_view line, std::size_t end) {
  const auto joins = [&](std::size_t at) {
    return at > 0 && std::string_view("/.-@").find(line[at]) != std::string_view::npos &&
           is_in_word(line[at - 1]);
  };
  while (end > 0 && (is_in_word(line[end - 1]) || joins(end - 1))) --end;
  return end;
}

/// Reads what follows a name. Anything that only begins like a number, such as a time or a version,
/// is none.
std::optional<double> number_after_name(std::string_view rest) {
  static const std::regex value(
      R"(["']?\s*[:=]\s*(?:[\w.]+\(\[*\s*)?["']?)"  // : tensor([
      R"(([-+]?(?:\d{1,3}(?:,\d{3})+(?:\.\d*)?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan\b|inf(?:inity)?\b)))"
      R"((?:/(\d+)|([KMGB])\b(?![:=/]))?(?![.,:-]?\d))",  // 98/100, 1.2M
      std::regex::icase);
  rest = rest.substr(0, longest_value);
  std::cmatch match;
  if (!std::regex_search(rest.data(), rest.data() + rest.size(), match, value,
                         std::regex_constants::match_continuous))
    return std::nullopt;
  std::string digits = match[1];
  std::erase(digits, ',');
  const auto number = parse_number<double>(digits);
  if (!number) return std::nullopt;
  static const std::map<std::string_view, double> factors{
      {"k", 1e3}, {"K", 1e3}, {"M", 1e6}, {"G", 1e9}, {"B", 1e9}};
  if (const auto factor = factors.find(match[3].str()); factor != factors.end())
    return *number * factor->second;
  return *number / parse_number<double>(match[2].str()).value_or(1);
}

}  // namespace

std::string without_colours(std::string_view line) {
  std::string plain;
  for (std::size_t at = 0; (at = line.find("\x1b[")) != std::string_view::npos;) {
    plain += line.substr(0, at);
    line.remove_prefix(std::min(line.find_first_not_of("0123456789;?", at + 2), line.size() - 1) +
                       1);
  }
  return plain.append(line);
}

std::optional<double> number_printed_as(std::string_view name, std::string_view line) {
  std::optional<double> last;
  for (std::size_t at = 0; (at = line.find(name, at)) != std::string_view::npos; ++at) {
    if (start_of_name(line, at) != at) continue;
    if (const auto number = number_after_name(line.substr(at + name.size()))) last = number;
  }
  return last;
}

std::vector<NamedNumber> numbers_printed_in(std::string_view line) {
  std::vector<NamedNumber> numbers;
  for (std::size_t sign = 0; (sign = line.find_first_of(":=", sign)) != std::string_view::npos;
       ++sign) {
    const std::size_t end = line.substr(0, sign).find_last_not_of(" \"'") + 1;
    const std::size_t start = start_of_name(line, end);
    if (start == end || std::isdigit(static_cast<unsigned char>(line[start]))) continue;
    if (const auto number = number_after_name(line.substr(end)))
      numbers.push_back({std::string(line.substr(start, end - start)), *number});
  }
  return numbers;
}

}  // namespace flowrun::cli
