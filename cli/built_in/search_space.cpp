#include "built_in/search_space.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/text.hpp>

#include "model/parameter_text.hpp"

namespace flowrun::cli {
namespace {

std::vector<std::string> words_in(std::string_view list) {
  return parse_typed(list, "list<string>").get<std::vector<std::string>>();
}

/// A number only if it would be printed just so, since the command must get what was typed.
Scalar as_typed(const std::string& text) {
  Scalar value = text;
  if (const auto real = parse_number<double>(text); real && std::isfinite(*real)) value = *real;
  if (const auto whole = parse_number<std::int64_t>(text)) value = *whole;
  return to_string(value) == text ? value : text;
}

Domain parse_range(const std::string& kind, std::string_view bounds) {
  const bool whole = kind.ends_with("int");
  const bool log = kind.starts_with("log");
  const auto numbers = parse_typed(bounds, "list<f64>");
  if (numbers.size() != 2 && (numbers.size() != 3 || log)) {
    throw UsageError(fmt::format("write {0}(LOW,HIGH){1}", kind,
                                 log ? "" : fmt::format(" or {}(LOW,HIGH,STEP)", kind)));
  }
  for (const Document& number : numbers) {
    if (!number.is_number() || (whole && number != std::trunc(number.get<double>())))
      throw UsageError(fmt::format("{} is not a {}number", number.dump(), whole ? "whole " : ""));
  }
  Domain domain{whole ? Domain::Kind::integer : Domain::Kind::real, numbers[0], numbers[1],
                whole ? 1.0 : 0.0, log};
  if (numbers.size() == 3) domain.step = numbers[2];
  if (numbers.size() == 3 && domain.step <= 0) throw UsageError("the step must be above zero");
  // In a flow one value is a fair range, since it may depend on others. Here it is a slip.
  if (domain.low == domain.high)
    throw UsageError("the range is empty; for one value, write it in the command");
  return domain;
}

Domain parse_domain(std::string_view text) {
  const std::vector<std::string> kinds{"float", "log", "int", "logint", "choice"};
  const std::size_t opening = text.find('(');
  if (opening == std::string_view::npos || !text.ends_with(')'))
    throw UsageError("write a range, such as float(0,1), log(1e-5,0.1), int(1,8) or choice(a,b)");
  const std::string kind(trim(text.substr(0, opening)));
  if (std::ranges::count(kinds, kind) == 0)
    throw UsageError(fmt::format("there is no kind '{}'{}", kind, suggest(kind, kinds)));

  Domain domain{Domain::Kind::choice};
  if (kind == "choice") {
    for (const std::string& choice : words_in(text.substr(opening)))
      domain.choices.push_back(as_typed(choice));
  } else {
    domain = parse_range(kind, text.substr(opening));
  }
  domain.check();
  return domain;
}

std::pair<std::string, std::string> split_assignment(std::string_view text) {
  const std::size_t equals = text.find('=');
  const std::string name(trim(text.substr(0, equals)));
  if (equals == std::string_view::npos || name.empty() ||
      name.find_first_of("{}() \t\n") != std::string::npos) {
    throw UsageError(fmt::format("'{}' does not start with NAME=", one_line(text, 60)));
  }
  return {name, std::string(trim(text.substr(equals + 1)))};
}

}  // namespace

SearchSpace parse_search_space(const std::vector<std::string>& declarations) {
  SearchSpace space;
  for (const std::string& declaration : declarations) {
    const auto [name, range] = split_assignment(declaration);
    try {
      if (std::ranges::count(space, name, &SearchSpace::value_type::first) > 0)
        throw UsageError("the name is given twice");
      space.emplace_back(name, parse_domain(range));
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: {}", one_line(declaration, 60), error.what()));
    }
  }
  return space;
}

Point parse_point(std::string_view text, const SearchSpace& space) {
  Point point;
  for (const std::string& assignment : words_in(text)) {
    const auto [name, spelled] = split_assignment(assignment);
    const auto found = std::ranges::find(space, name, &SearchSpace::value_type::first);
    if (found == space.end()) throw UsageError(fmt::format("there is no --param {}", name));
    const Domain& domain = found->second;
    std::optional<Scalar> value = domain.admit(as_typed(spelled));
    if (const auto number = parse_number<double>(spelled); number && !value)
      value = domain.admit(*number);
    if (!value) throw UsageError(fmt::format("{} is not among the values of {}", spelled, name));
    point[name] = *value;
  }
  return point;
}

std::vector<std::string> fill_in(std::vector<std::string> words, const Point& point) {
  for (std::string& word : words) {
    for (std::size_t at = word.find('{'); at != std::string::npos; at = word.find('{', at)) {
      const std::size_t end = word.find('}', at);
      if (end == std::string::npos) break;
      at = word.rfind('{', end);
      const auto found = point.find(word.substr(at + 1, end - at - 1));
      if (found == point.end()) {
        ++at;
        continue;
      }
      const std::string value = to_string(found->second);
      word.replace(at, end - at + 1, value);
      at += value.size();
    }
  }
  return words;
}

}  // namespace flowrun::cli
