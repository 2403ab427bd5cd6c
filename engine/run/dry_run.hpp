#pragma once

#include <flowrun/artifacts/store.hpp>

#include "catalog/catalog.hpp"
#include "run/job.hpp"

namespace flowrun {

struct Forecast {
  enum class Action : std::uint8_t {
    reuse,
    run,
    /// It follows a task that runs, and is reused only if that gives the same results again.
    undecided,
    skip,
  };

  /// A task's name, or a step's if it is in a block that cannot be unfolded yet.
  std::string task;
  Action action = Action::undecided;
  std::string reason;
};

/// What the job would do with each task, and why. It runs nothing and records nothing.
std::vector<Forecast> forecast(Job job, Catalog& catalog, ArtifactStore& store);

}  // namespace flowrun
