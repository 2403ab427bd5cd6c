#pragma once

#include <flowrun/trial.hpp>

// What `flowrun sweep` is told on the command line. Mistakes throw `UsageError`.

namespace flowrun::cli {

/// The hyperparameters and their ranges, in the order given.
using SearchSpace = std::vector<std::pair<std::string, Domain>>;

/// Each declaration looks like "rate=log(1e-5, 0.1)".
SearchSpace parse_search_space(const std::vector<std::string>& declarations);

/// Reads "rate=0.01,optimizer=adam".
Point parse_point(std::string_view text, const SearchSpace& space);

/// Replaces each `{NAME}` of the point with its value. Other braces, even in values, are kept.
std::vector<std::string> fill_in(std::vector<std::string> words, const Point& point);

}  // namespace flowrun::cli
