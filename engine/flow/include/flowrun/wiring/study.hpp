#pragma once

// Part of <flowrun/flow.hpp>; include that.

#include <flowrun/trial.hpp>
#include <flowrun/wiring/step.hpp>

namespace flowrun {

/// A constant, or a value of the flow such as a parameter.
template <class T>
class Setting {
 public:
  template <detail::Supplies<T> Given>
  Setting(const Given& given) {
    if constexpr (detail::IsValue<Given>) {
      held_.template emplace<Value<T>>(given);
    } else {
      held_.template emplace<T>(given);
    }
  }

  ValueId supply(detail::Builder& builder, detail::Where where) const {
    return std::visit([&](const auto& held) { return detail::supply<T>(builder, held, where); },
                      held_);
  }

 private:
  std::variant<T, Value<T>> held_;
};

/// How a study searches. On resume its trials still count after a change of `trials`, `time`,
/// `constraints` or `start_from`. Any other change starts it afresh.
struct StudyOptions {
  /// "minimize" or "maximize". Several objectives name the results that they stand for, as in
  /// "maximize accuracy, minimize seconds", or else are the first numbers among the results.
  Setting<std::string> direction = "minimize";
  /// The most trials, counting pruned and failed ones.
  Setting<int> trials = 100;
  /// No trial starts after so long. Zero is no limit.
  Setting<Seconds> time = Seconds();
  /// "auto", "gp", "cmaes", "tpe", "sobol", "random" or "grid". If it is left empty, a new study
  /// gets "auto", and a resumed one what it had.
  Setting<std::string> sampler = "";
  /// "median", "halving", "hyperband" or "none".
  Setting<std::string> pruner = "median";
  /// How many reports a trial makes before it can be pruned.
  Setting<int> min_reports = 1;
  /// The first trials take their values from these. What a point leaves out is sampled.
  Setting<std::vector<Point>> first = std::vector<Point>();
  /// What a trial's results must meet for it to count, such as "seconds <= 20, recall >= 0.9".
  Setting<std::string> constraints = "";
  /// Earlier studies to learn from, such as "tune/3,tune/4/trial".
  Setting<std::string> start_from = "";
};

namespace detail {

template <class Function>
struct ObjectiveSignature {
  using Inputs = void;
  using Results = void;
};
template <class Returned, class... Declared>
struct ObjectiveSignature<std::function<Returned(Trial&, Declared...)>>
    : Signature<std::function<Returned(Declared...)>> {};

/// Puts the trial's hyperparameters after its score. Throws if the score is NaN.
std::vector<Artifact> with_parameters(Trial& trial, std::vector<Artifact> results);

}  // namespace detail

template <class Function, class Inputs, class Results>
class StudyStep {
  static_assert(false,
                "flowrun: an objective takes a Trial& first, and returns its score as a double, "
                "alone or first in a tuple");

 public:
  /// This constructor keeps the compiler from adding more errors to the assertion's.
  StudyStep(const detail::StepDeclaration& /*declaration*/, Function /*objective*/,
            const StudyOptions& /*search*/) {}
};

/// A named objective. Call it with a handle or a constant for each argument after the `Trial&`.
template <class Function, class... Declared, class... Others>
class [[nodiscard("call the study with its arguments, or with (), to add it to the flow")]]
StudyStep<Function, detail::TypeList<Declared...>, detail::TypeList<double, Others...>> {
 public:
  StudyStep(const detail::StepDeclaration& declaration, Function objective, StudyOptions search)
      : declaration_(declaration), objective_(objective), search_(std::move(search)) {}

  /// Gives the best trial's score, its hyperparameters, and its other results.
  template <class... Given>
  Call<double, Point, detail::Stored<Others>...> operator()(const Given&... given) const {
    return {*declaration_.builder, add(given...)};
  }

  /// Gives the same as lists, with an item for each trial of the Pareto front: those that no other
  /// beats in every objective. The best in the first objective comes first.
  template <class... Given>
  Call<std::vector<double>, std::vector<Point>, std::vector<detail::Stored<Others>>...> front(
      const Given&... given) const {
    return {*declaration_.builder, add(given...)};
  }

 private:
  template <class... Given>
  NodeId add(const Given&... given) const {
    if constexpr (detail::check_call(detail::TypeList<Declared...>(), detail::TypeList<Others...>(),
                                     detail::TypeList<Given...>())) {
      detail::Builder& builder = *declaration_.builder;
      const detail::Where where = declaration_.where;
      const detail::StepBody body(run_trial, objective_);
      const auto supply = [&](const auto&... settings) {
        return std::vector<ValueId>{settings.supply(builder, where)...};
      };
      const auto& [direction, trials, time, sampler, pruner, min_reports, first, constraints,
                   start_from] = search_;
      const detail::StudyDeclaration study{
          .settings = supply(trials, time, direction, sampler, pruner, min_reports, first,
                             constraints, start_from),
          .inputs = {detail::supply<detail::Stored<Declared>>(builder, given, where)...},
          .result_types = {type_tag<double>(), type_tag<Point>(),
                           type_tag<detail::Stored<Others>>()...}};
      return builder.add_study(declaration_.name, declaration_.options, study, body, where);
    }
  }

  static std::vector<Artifact> run_trial(Function objective, Task& task,
                                         std::span<const Artifact> inputs) {
    auto& trial = dynamic_cast<Trial&>(task);
    return detail::with_parameters(
        trial, detail::call_step<Declared...>(objective, trial, inputs,
                                              std::index_sequence_for<Declared...>()));
  }

  detail::StepDeclaration declaration_;
  Function objective_;
  StudyOptions search_;
};

}  // namespace flowrun
