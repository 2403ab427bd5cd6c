#pragma once

#include <cstdint>
#include <string>
#include <variant>

namespace flowrun {

/// Unlike other variants it is stored as the bare value, whose type tells the alternative.
using Scalar = std::variant<bool, std::int64_t, double, std::string>;

/// A string as it is, and a number in the fewest digits that give it back.
std::string to_string(const Scalar& value);

}  // namespace flowrun
