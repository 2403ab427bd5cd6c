#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include <flowrun/domain.hpp>
#include <flowrun/task.hpp>

namespace flowrun {

/// Throw this to end a trial when `should_prune` returns true.
struct Pruned {};

/// The task of a study's objective. It asks for hyperparameters as it goes, so that one can depend
/// on another. A name gives the same value every time, also on retry and on resume.
class Trial : public Task {
 public:
  /// Both ends of a range belong to it. A `step` of zero leaves it continuous.
  double real(const std::string& name, double low, double high, double step = 0) {
    return std::get<double>(suggest(name, {Domain::Kind::real, low, high, step}));
  }
  /// Evenly in the logarithm, so `low` must be above zero.
  double log_real(const std::string& name, double low, double high) {
    return std::get<double>(suggest(name, {Domain::Kind::real, low, high, 0, true}));
  }
  /// One of `low`, `low + step` and so on, up to `high`.
  int integer(const std::string& name, int low, int high, int step = 1) {
    return whole(name, low, high, step, false);
  }
  /// Evenly in the logarithm, so `low` must be above zero.
  int log_integer(const std::string& name, int low, int high) {
    return whole(name, low, high, 1, true);
  }

  std::string choice(const std::string& name, const std::vector<std::string>& choices) {
    return choose<std::string>(name, choices);
  }
  std::string choice(const std::string& name, std::initializer_list<const char*> choices) {
    return choose<std::string>(name, choices);
  }
  /// Chooses among numbers or bools, which are treated as having no order.
  template <class T>
    requires std::is_arithmetic_v<T>
  T choice(const std::string& name, const std::vector<T>& choices) {
    using Held = std::conditional_t<std::floating_point<T>, double, std::int64_t>;
    return static_cast<T>(
        choose<std::conditional_t<std::same_as<T, bool>, bool, Held>>(name, choices));
  }
  template <class T>
    requires std::is_arithmetic_v<T>
  T choice(const std::string& name, std::initializer_list<T> choices) {
    return choice(name, std::vector<T>(choices));
  }

  /// What all of the above call, for a domain that is built at run time.
  Scalar suggest(const std::string& name, const Domain& domain);
  /// All hyperparameters that the trial has asked for so far.
  const Point& parameters() const { return parameters_; }

  /// Records the score so far. Trials are compared at equal steps, which count from 0 if not given.
  void report(double score, std::optional<std::int64_t> step = {}) {
    report(std::vector{score}, step);
  }
  /// With several objectives, a report has a score for each, in their order.
  void report(const std::vector<double>& scores, std::optional<std::int64_t> step = {});
  /// Whether the pruner, going by the last report, would stop the trial.
  virtual bool should_prune() = 0;

  /// Internal to flowrun. What the study looks for among the trial's results.
  const std::vector<std::string>& objectives() const { return facts().objectives; }
  const std::vector<std::string>& constrained() const { return facts().constrained; }

 protected:
  using Task::Task;

 private:
  virtual Scalar ask(const std::string& name, const Domain& domain) = 0;

  int whole(const std::string& name, double low, double high, double step, bool log) {
    return static_cast<int>(
        std::get<std::int64_t>(suggest(name, {Domain::Kind::integer, low, high, step, log})));
  }

  template <class Held>
  Held choose(const std::string& name, const auto& choices) {
    Domain domain{Domain::Kind::choice};
    for (const auto& each : choices) domain.choices.emplace_back(static_cast<Held>(each));
    return std::get<Held>(suggest(name, domain));
  }

  Point parameters_;
  std::map<std::string, Domain> domains_;
};

}  // namespace flowrun
