#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include <flowrun/domain.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

/// Up to here a double holds every whole number, and the halves between them.
constexpr double largest_count = 0x1p51;
/// In steps.
constexpr double rounding_slack = 1e-6;

std::optional<double> number_in(const Scalar& value) {
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

double scaled(const Domain& domain, double number) {
  return domain.log ? std::log(number) : number;
}

std::pair<double, double> scaled_ends(const Domain& domain) {
  const double last = domain.step > 0
                          ? domain.low + (domain.step * static_cast<double>(*domain.size() - 1))
                          : domain.high;
  return {scaled(domain, domain.low - (domain.step / 2)), scaled(domain, last + (domain.step / 2))};
}

}  // namespace

std::string report_metric_of(std::size_t objective) {
  return trial_report_metric + (objective == 0 ? "" : std::to_string(objective + 1));
}

std::optional<std::size_t> objective_reported_by(std::string_view metric) {
  const std::string_view number = metric.substr(metric.find_last_not_of("0123456789") + 1);
  const std::size_t objective = parse_number<std::size_t>(number).value_or(1) - 1;
  return report_metric_of(objective) == metric ? std::optional(objective) : std::nullopt;
}

void Domain::check() const {
  const auto require = [&](bool holds, std::string_view fault) {
    if (!holds) throw UsageError(fmt::format("the range from {} to {} {}", low, high, fault));
  };
  if (kind == Kind::choice) {
    if (choices.empty()) throw UsageError("there is nothing to choose from");
    for (std::set<Scalar> seen; const Scalar& choice : choices) {
      if (std::isnan(number_in(choice).value_or(0))) throw UsageError("NaN cannot be a choice");
      if (!seen.insert(choice).second)
        throw UsageError(fmt::format("the choice '{}' is there twice", to_string(choice)));
    }
    return;
  }
  require(std::isfinite(high - low), "is not finite");
  require(low <= high, "is reversed");
  require(!log || low > 0, "cannot have a log scale, which needs numbers above zero");
  require(std::isfinite(step) && (kind == Kind::real ? step >= 0 : step >= 1),
          "needs a step above zero");
  require(!log || step == (kind == Kind::real ? 0 : 1), "cannot have both a log scale and a step");
  require(
      step == 0 || std::max(std::abs(low), std::abs(high)) / std::min(step, 1.0) < largest_count,
      "has numbers too large to count in such steps");
}

std::optional<std::uint64_t> Domain::size() const {
  if (kind == Kind::choice) return choices.size();
  if (low == high) return 1;
  if (step == 0) return std::nullopt;
  return static_cast<std::uint64_t>(((high - low) / step) + rounding_slack) + 1;
}

Scalar Domain::at(std::uint64_t index) const {
  if (kind == Kind::choice) return choices.at(index);
  const double number = low + (step * static_cast<double>(index));
  if (kind == Kind::integer) return static_cast<std::int64_t>(number);
  if (index == 0) return low;
  // Rounded well below the step, so that 0.1 + 2 * 0.1 is 0.3.
  const int decimals = std::max(0, 9 - static_cast<int>(std::floor(std::log10(step))));
  const double rounded = parse_number<double>(fmt::format("{:.{}f}", number, decimals)).value();
  return std::min(rounded + 0.0, high);
}

std::optional<double> Domain::position_of(const Scalar& value) const {
  const std::optional<double> number = number_in(value);
  if (kind == Kind::choice) {
    auto found = std::ranges::find(choices, value);
    if (found == choices.end() && number) found = std::ranges::find(choices, number, number_in);
    if (found == choices.end()) return std::nullopt;
    return (static_cast<double>(found - choices.begin()) + 0.5) /
           static_cast<double>(choices.size());
  }
  const bool is_inside = number >= low && number <= high;
  if (!is_inside) return std::nullopt;
  if (step > 0 && std::abs(std::remainder(*number - low, step)) > rounding_slack * step)
    return std::nullopt;
  const auto [start, end] = scaled_ends(*this);
  return start == end ? 0.5 : (scaled(*this, *number) - start) / (end - start);
}

Scalar Domain::value_at(double position) const {
  const auto nearest_cell = [&](double index) {
    const auto last = static_cast<double>(*size() - 1);
    return at(static_cast<std::uint64_t>(std::clamp(std::round(index), 0.0, last)));
  };
  if (kind == Kind::choice) return nearest_cell((position * static_cast<double>(*size())) - 0.5);
  const auto [start, end] = scaled_ends(*this);
  const double between = std::lerp(start, end, position);
  const double number = log ? std::exp(between) : between;
  return step > 0 ? nearest_cell((number - low) / step) : std::clamp(number, low, high);
}

std::optional<Scalar> Domain::admit(const Scalar& value) const {
  const std::optional<double> position = position_of(value);
  if (!position) return std::nullopt;
  return size() ? value_at(*position) : Scalar(*number_in(value));
}

}  // namespace flowrun
