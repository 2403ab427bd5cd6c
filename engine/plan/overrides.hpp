#pragma once

#include <string>

#include "plan/plan.hpp"

namespace flowrun {

/// One `--with [STEP.]KEY=VALUE`: a change to the options of one step, or of all.
struct Override {
  /// Empty for every step.
  std::string step;
  std::string key;
  std::string value;

  /// Throws `UsageError`.
  static Override parse(std::string_view text);
};

/// Throws a `UsageError` for an unknown step or key, or a value that does not parse.
void apply(const Override& change, Plan& plan);

}  // namespace flowrun
