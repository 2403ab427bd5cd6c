#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <flowrun/support/digest.hpp>

namespace flowrun::testing {

/// A graph that turns one number into another, written as text:
///
///     s        a step
///     AB       A, then B
///     [A|B]    branches, and their join
///     <A|B>    a switch
///     3{A}     a foreach of 3 items, and its join; with ? for the digit, the width varies
///     @3{A}    a loop of 3 rounds
struct Shape {
  enum class Kind : std::uint8_t { step, sequence, branches, choice, foreach, loop };
  static constexpr int ragged = -1;

  Kind kind = Kind::sequence;
  /// Where it stands in the text, which makes the names of its steps unique.
  std::size_t position = 0;
  int count = 0;
  std::vector<Shape> parts{};

  std::string name(std::string_view role) const {
    return std::string(role) + std::to_string(position);
  }

  static Shape parse(std::string_view text) {
    std::size_t next = 0;
    return parse_sequence(text, next);
  }

 private:
  static Shape parse_sequence(std::string_view text, std::size_t& next) {
    Shape sequence;
    while (next < text.size() && text.find_first_of("|]>}", next) != next)
      sequence.parts.push_back(parse_part(text, next));
    return sequence;
  }

  static Shape parse_part(std::string_view text, std::size_t& next) {
    Shape part{.kind = Kind::step, .position = next};
    const char first = text.at(next++);
    if (first == 's') return part;
    if (first == '[' || first == '<') {
      part.kind = first == '[' ? Kind::branches : Kind::choice;
    } else {
      part.kind = first == '@' ? Kind::loop : Kind::foreach;
      const char count = first == '@' ? text.at(next++) : first;
      part.count = count == '?' ? ragged : count - '0';
      if (text.at(next++) != '{') throw std::invalid_argument("a shape lacks a {");
    }
    do {
      part.parts.push_back(parse_sequence(text, next));
    } while (text.at(next++) == '|');
    return part;
  }
};

// What the steps of a shape compute. Every input leaves its mark on every result after it.

using Number = std::uint64_t;

inline Number mix(std::string_view step, const std::vector<Number>& inputs) {
  Hasher hasher;
  hasher.field(step);
  for (const Number input : inputs) hasher.field(input);
  return hasher.finish().prefix();
}

inline std::vector<Number> items_of(Number input, int count) {
  std::vector<Number> items(count == Shape::ragged ? input % 4 : static_cast<Number>(count));
  for (Number index = 0; index < items.size(); ++index) items[index] = mix("item", {input, index});
  return items;
}

}  // namespace flowrun::testing
