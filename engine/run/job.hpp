#pragma once

#include <set>

#include "catalog/records.hpp"
#include "plan/plan.hpp"
#include "run/placement.hpp"

namespace flowrun {

/// Everything that decides what a run does.
struct Job {
  /// Valid, with the overrides applied.
  Plan plan{};
  RunRecord run{};
  RunInputs inputs{};
  Resources resources{};
  bool keep_going = false;
  /// Tasks get the coordinator's standard input, and keep their two output streams apart.
  bool pass_through = false;

  /// The steps named by `resume --from`.
  std::set<std::string> from{};
  /// Reuses nothing that another executable made.
  bool strict = false;
};

}  // namespace flowrun
