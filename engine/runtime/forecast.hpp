#pragma once

#include <flowrun/artifacts/store.hpp>

#include "runtime/run_spec.hpp"
#include "store/catalog.hpp"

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
  /// What a cloud would be sent, for the first task of a step that may run there.
  std::optional<Document> submits{};
};

/// What the run would do with each task, and why. It runs nothing and records nothing.
std::vector<Forecast> forecast_tasks(RunSpec spec, Catalog& catalog, ArtifactStore& store);

}  // namespace flowrun
