#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <cereal/cereal.hpp>

#include <flowrun/artifacts/scalar.hpp>

namespace flowrun {

/// Hyperparameters by name.
using Point = std::map<std::string, Scalar>;

/// A trial's reports are metrics: "score" for objective 0, "score2" for objective 1, and so on.
inline constexpr const char* trial_report_metric = "score";
std::string report_metric_of(std::size_t objective);
std::optional<std::size_t> objective_reported_by(std::string_view metric);

/// The values that a hyperparameter can take.
struct Domain {
  /// Trials are stored with these numbers.
  enum class Kind : std::uint8_t { real = 0, integer = 1, choice = 2 };

  Kind kind = Kind::real;
  /// Both ends belong to the range.
  double low = 0;
  double high = 0;
  /// Zero for a continuous range.
  double step = 0;
  /// Samples evenly in the logarithm.
  bool log = false;
  std::vector<Scalar> choices{};

  /// Throws a `UsageError` if the domain is empty, reversed or otherwise impossible. The other
  /// functions assume that it has passed this check.
  void check() const;

  /// How many values the domain has. Nothing if it is continuous.
  std::optional<std::uint64_t> size() const;
  /// The domain's value with this index, counting from 0.
  Scalar at(std::uint64_t index) const;

  /// Where a value lies, from 0 to 1 on the domain's scale. Each of finitely many values is in the
  /// middle of a cell of its own. Nothing for a value that is not in the domain.
  std::optional<double> position_of(const Scalar& value) const;
  Scalar value_at(double position) const;
  /// The value as the domain spells it, such as 2.0 for 2, if it is in the domain.
  std::optional<Scalar> admit(const Scalar& value) const;

  bool operator==(const Domain&) const = default;
  void serialize(auto& archive) {
    archive(CEREAL_NVP(kind), CEREAL_NVP(low), CEREAL_NVP(high), CEREAL_NVP(step), CEREAL_NVP(log),
            CEREAL_NVP(choices));
  }
};

}  // namespace flowrun
