#include "npy_header.hpp"

#include <charconv>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

[[noreturn]] void damaged(std::string_view problem) {
  throw Error(fmt::format("its header is damaged: {}", problem));
}

/// Reads the few kinds of Python literal that a header holds.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(trim(text)) {}

  bool accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    skip(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) expected(token);
  }

  void expect_end() const {
    if (!rest_.empty()) expected("the end");
  }

  /// Reads items that commas separate, and may follow, between two brackets.
  void sequence(std::string_view opening, std::string_view closing, const auto& read_item) {
    expect(opening);
    while (!accept(closing)) {
      read_item();
      if (!rest_.starts_with(closing)) expect(",");
    }
  }

  std::string string() {
    const bool quoted = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = quoted ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) expected("a string");
    std::string text(rest_.substr(1, end - 1));
    skip(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    expected("True or False");
  }

  std::int64_t extent() {
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), number);
    if (error == std::errc::result_out_of_range) throw Error("its shape is too large");
    if (error != std::errc{}) expected("a whole number");
    skip(static_cast<std::size_t>(end - rest_.begin()));
    accept("L");  // Python 2 marked long integers so.
    return number;
  }

 private:
  void skip(std::size_t count) { rest_ = trim(rest_.substr(count)); }

  [[noreturn]] void expected(std::string_view what) const {
    damaged(fmt::format("expected {} at {:?}", what, rest_.substr(0, 20)));
  }

  std::string_view rest_;
};

}  // namespace

NpyHeader NpyHeader::parse(std::string_view text) {
  NpyHeader header;
  std::set<std::string> missing{"descr", "fortran_order", "shape"};
  Scanner in(text);
  in.sequence("{", "}", [&] {
    const std::string key = in.string();
    if (missing.erase(key) == 0) damaged(fmt::format("the key {:?} is unknown or repeated", key));
    in.expect(":");
    if (key == "descr") {
      if (in.accept("[")) throw Error("it holds a structured array; save each field on its own");
      header.descr = in.string();
    } else if (key == "fortran_order") {
      header.fortran_order = in.boolean();
    } else {
      in.sequence("(", ")", [&] { header.shape.push_back(in.extent()); });
    }
  });
  in.expect_end();
  if (!missing.empty()) damaged(fmt::format("it lacks {}", fmt::join(missing, " and ")));
  return header;
}

std::string NpyHeader::text() const {
  return fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}{}), }}", descr,
                     fortran_order ? "True" : "False", fmt::join(shape, ", "),
                     shape.size() == 1 ? "," : "");
}

}  // namespace flowrun
