#pragma once

#include <flowrun/support/function_ref.hpp>

#include "core/tuning/samplers/space.hpp"

namespace flowrun {

struct Box {
  Vector low;
  Vector high;

  Vector clamped(const Vector& x) const { return x.cwiseMax(low).cwiseMin(high); }
};

/// Gives a function's value at `x`, and sets its gradient.
using Differentiable = FunctionRef<double(const Vector& x, Vector& gradient)>;

/// Goes downhill from `x` by projected BFGS, until a step gains less than `tolerance` or the
/// function has been called so many times.
inline Vector descend(Differentiable function, Vector x, const Box& box, double first_step,
                      double tolerance, int most_calls) {
  const Index size = x.size();
  Vector gradient(size);
  Vector next_gradient(size);
  double value = function(x, gradient);
  Matrix inverse_hessian;
  for (double length = 1; --most_calls > 0;) {
    const auto is_held = (x.array() <= box.low.array() && gradient.array() > 0) ||
                         (x.array() >= box.high.array() && gradient.array() < 0);
    const Vector slope = is_held.select(0, gradient);
    Vector direction = -slope * (first_step / slope.norm());
    if (inverse_hessian.size() > 0) direction = is_held.select(0, -(inverse_hessian * slope));
    if (!direction.allFinite()) break;

    const Vector step = box.clamped(x + (length * direction)) - x;
    const double next_value = function(x + step, next_gradient);
    if (const bool is_lower = next_value < value; !is_lower) {
      length /= 4;
      continue;
    }
    const Vector change = is_held.select(0, next_gradient - gradient);
    if (const double curvature = step.dot(change); curvature > 0) {
      if (inverse_hessian.size() == 0)
        inverse_hessian = Vector::Constant(size, curvature / change.squaredNorm()).asDiagonal();
      const Vector bent = inverse_hessian * change;
      const Vector part = (step * (1 + (change.dot(bent) / curvature)) / 2) - bent;
      inverse_hessian += ((part * step.transpose()) + (step * part.transpose())) / curvature;
    }
    x += step;
    gradient = next_gradient;
    if (std::exchange(value, next_value) - next_value < tolerance && length == 1) break;
    length = 1;
  }
  return x;
}

}  // namespace flowrun
