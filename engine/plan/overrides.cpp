#include "plan/overrides.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

namespace flowrun {
namespace {

constexpr std::string_view variable_prefix = "env.";

template <class Number>
Number number(std::string_view text) {
  if (const auto parsed = parse_number<Number>(text)) return *parsed;
  throw UsageError(
      fmt::format("'{}' is not a {}number", text, std::integral<Number> ? "whole " : ""));
}

int cpus(std::string_view text) { return text == "all" ? all_cpus : number<int>(text); }

bool boolean(std::string_view text) {
  if (const auto parsed = parse_bool(text)) return *parsed;
  throw UsageError(fmt::format("'{}' is neither true nor false", text));
}

std::string verbatim(std::string_view text) { return std::string(text); }

void add_secret(StepOptions& options, std::string_view name) {
  if (std::ranges::count(options.secrets, name) == 0) options.secrets.emplace_back(name);
}

using Setter = std::function<void(StepOptions&, std::string_view)>;

Setter sets(auto member, auto parse) {
  return [=](StepOptions& options, std::string_view text) { options.*member = parse(text); };
}

const std::map<std::string, Setter>& setters() {
  static const std::map<std::string, Setter> by_key{
      {"cpus", sets(&StepOptions::cpus, cpus)},
      {"memory", sets(&StepOptions::memory, parse_size)},
      {"gpus", sets(&StepOptions::gpus, number<double>)},
      {"gpu_memory", sets(&StepOptions::gpu_memory, parse_size)},
      {"retries", sets(&StepOptions::retries, number<int>)},
      {"backoff", sets(&StepOptions::backoff, parse_duration)},
      {"memory_growth", sets(&StepOptions::memory_growth, number<double>)},
      {"timeout", sets(&StepOptions::timeout, parse_duration)},
      {"grace", sets(&StepOptions::grace, parse_duration)},
      {"cache", sets(&StepOptions::cache, boolean)},
      {"version", sets(&StepOptions::version, verbatim)},
      {"secret", add_secret},
      {"conda", sets(&StepOptions::conda, verbatim)},
      {"executor", sets(&StepOptions::executor, verbatim)},
      {"max_parallel", sets(&StepOptions::max_parallel, number<int>)}};
  return by_key;
}

void set(StepOptions& options, std::string key, const std::string& value) {
  if (key.starts_with(variable_prefix)) {
    options.environment[key.substr(variable_prefix.size())] = value;
    return;
  }
  std::ranges::replace(key, '-', '_');
  if (!setters().contains(key)) {
    std::vector<std::string> keys{"env.NAME"};
    std::ranges::copy(std::views::keys(setters()), std::back_inserter(keys));
    throw UsageError(fmt::format("a step has no option '{}'{}", key, suggest(key, keys)));
  }
  setters().at(key)(options, value);
}

}  // namespace

Override Override::parse(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) {
    throw UsageError(
        fmt::format("--with takes [STEP.]KEY=VALUE, such as retries=2, not '{}'", text));
  }
  const std::string_view target = text.substr(0, equals);
  const std::size_t dot =
      target.starts_with(variable_prefix) ? std::string_view::npos : target.find('.');
  const bool all_steps = dot == std::string_view::npos;
  return {.step = std::string(all_steps ? "" : target.substr(0, dot)),
          .key = std::string(all_steps ? target : target.substr(dot + 1)),
          .value = std::string(text.substr(equals + 1))};
}

void apply(const Override& change, Plan& plan) try {
  if (!change.step.empty() && !plan.find_step(change.step)) {
    throw UsageError(fmt::format("{} has no step '{}'{}", plan.flow, change.step,
                                 suggest(change.step, plan.step_names())));
  }
  for (Plan::Node& node : plan.nodes) {
    if (node.is_step() && (change.step.empty() || change.step == node.name)) {
      set(node.options, change.key, change.value);
    }
  }
} catch (const UsageError& error) {
  throw UsageError(fmt::format("cannot set {}: {}", change.key, error.what()));
}

}  // namespace flowrun
