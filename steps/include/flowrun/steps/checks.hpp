#pragma once

#include <functional>
#include <string>
#include <vector>

// Checks for `Flow::param`, which refuse a value before any task runs.

namespace flowrun::steps {

/// A whole number that is `least` or more.
std::function<void(const int&)> at_least(int least);

/// A finite number above zero.
void valid_rate(double rate);
/// One or more of those.
void valid_rates(const std::vector<double>& rates);

/// Empty, or a path that exists.
void existing_path(const std::string& path);

}  // namespace flowrun::steps
