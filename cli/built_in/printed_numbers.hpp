#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/goals.hpp"

// Finds numbers in what a script prints for people: `loss: 0.2`, `loss=tensor(0.2)`, `"loss": 0.2`.

namespace flowrun::cli {

/// The line without the escape sequences that colour it.
std::string without_colours(std::string_view line);

/// The last number that the line gives for this name. The name may have blanks in it, and may not
/// be the end of a longer word, as `loss` is of `val_loss`.
std::optional<double> number_printed_as(std::string_view name, std::string_view line);

/// All numbers of the line, each named by the word before it.
std::vector<NamedNumber> numbers_printed_in(std::string_view line);

}  // namespace flowrun::cli
