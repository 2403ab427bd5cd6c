#pragma once

#include <cmath>
#include <limits>
#include <map>
#include <span>

#include <flowrun/domain.hpp>

#include "scheduler/status.hpp"

namespace flowrun {

struct Suggestion {
  std::string name;
  Domain domain;
  Scalar value;

  void serialize(auto& archive) { archive(name, domain, value); }
};

/// A trial as samplers and pruners see it. Lower is better, whatever the study's direction.
struct TrialState {
  Status status = Status::pending;
  /// In the order that it asked.
  std::vector<Suggestion> suggestions{};
  /// By step.
  std::map<std::int64_t, double> reports{};
  /// Once it has succeeded.
  double loss = std::numeric_limits<double>::quiet_NaN();

  bool is_open() const { return status == Status::pending || status == Status::running; }

  const Suggestion* find(std::string_view name) const {
    for (const Suggestion& suggestion : suggestions) {
      if (suggestion.name == name) return &suggestion;
    }
    return nullptr;
  }
};

/// All of a study's trials, by number.
using History = std::span<const TrialState>;

/// Makes NaN comparable, as the worst there is.
inline double nan_as_worst(double loss) {
  return std::isnan(loss) ? std::numeric_limits<double>::infinity() : loss;
}

}  // namespace flowrun
