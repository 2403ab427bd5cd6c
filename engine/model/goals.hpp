#pragma once

#include <cmath>
#include <string>
#include <vector>

#include <flowrun/artifacts/artifact.hpp>
#include <flowrun/artifacts/fields.hpp>

namespace flowrun {

class ArtifactStore;
struct NamedArtifact;

struct NamedNumber {
  std::string name;
  double value = 0;
};

/// The artifacts that are single numbers, in order, under the names that their step gave them.
/// It reads no blob.
std::vector<NamedNumber> numbers_among(const ArtifactStore& store,
                                       const std::vector<NamedArtifact>& artifacts);
/// The name under which a number is kept. A script may print `val/loss`, which names no artifact.
std::string as_artifact_name(std::string name);

/// How the cause of a trial's failure begins, if its command has not printed a number that is
/// wanted.
inline constexpr std::string_view unprinted_number = "printed no number as";

/// One for each objective. Lower is better, whatever its direction.
using Losses = std::vector<double>;

/// How a trial did.
struct Verdict {
  Losses losses{};
  /// For each constraint, how far the trial is beyond its bound. Zero or less meets it.
  std::vector<double> excesses{};

  /// Zero for a trial that meets all constraints, and infinite if any of its numbers is NaN.
  double violation() const;
};

/// What a study wants of its trials' numeric results.
struct Goals {
  struct Objective {
    /// If it is empty, the first objective is a trial's first number, the second its second, and so
    /// on.
    std::string name{};
    bool maximize = false;

    /// Turns a score into a loss, and back.
    double oriented(double value) const { return maximize ? -value : value; }
    bool operator==(const Objective&) const = default;
    FLOWRUN_FIELDS(name, maximize)
  };
  struct Constraint {
    std::string name{};
    bool is_upper = true;
    /// The bound itself meets the constraint.
    double bound = 0;

    bool operator==(const Constraint&) const = default;
    FLOWRUN_FIELDS(name, is_upper, bound)
  };

  std::vector<Objective> objectives{};
  std::vector<Constraint> constraints{};

  // These throw `UsageError`.

  /// Reads "minimize", or "maximize accuracy, minimize seconds".
  static std::vector<Objective> parse_objectives(std::string_view text);
  /// Reads "seconds <= 20, recall > 0.9".
  static std::vector<Constraint> parse_constraints(std::string_view text);
  /// The number that each objective stands for.
  std::vector<NamedNumber> scores_in(const std::vector<NamedNumber>& numbers) const;
  Verdict judge(const std::vector<NamedNumber>& numbers) const;

  /// The verdict on a trial that cannot be judged.
  Verdict worst() const {
    return {Losses(objectives.size(), NAN), std::vector<double>(constraints.size(), NAN)};
  }

  FLOWRUN_FIELDS(objectives, constraints)
};

}  // namespace flowrun
