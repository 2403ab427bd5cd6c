#include "model/options.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <ranges>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "model/resources.hpp"

namespace flowrun {
namespace {

bool is_variable_name(const std::string& name) {
  return !name.empty() && name.find('=') == std::string::npos;
}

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
      {"nodes", sets(&StepOptions::nodes, number<int>)},
      {"same_seed", sets(&StepOptions::same_seed, boolean)},
      {"temporary", sets(&StepOptions::temporary, boolean)},
      {"max_parallel", sets(&StepOptions::max_parallel, number<int>)}};
  return by_key;
}

}  // namespace

void set_option(StepOptions& options, std::string key, const std::string& value) {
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

std::vector<std::string> faults_in(const StepOptions& options) {
  std::vector<std::string> faults;
  const auto require = [&](bool holds, const char* fault) {
    if (!holds) faults.emplace_back(fault);
  };
  const double gpus = options.gpus;
  require(options.cpus >= 0 || options.cpus == all_cpus, "cpus cannot be negative");
  require(options.memory == 0 || options.memory >= 1_MiB,
          "memory is in bytes and at least 1 MiB; write it like 4_GiB in C++, or else 4GiB");
  require(gpus == 0 || (gpus >= 0.001 && gpus < 1) ||
              (gpus >= 1 && gpus <= 1024 && gpus == std::trunc(gpus)),
          "gpus is a whole number, or a fraction from 0.001 to 1");
  require(options.gpu_memory == 0 || gpus > 0, "gpu_memory needs gpus too");
  require(options.retries >= 0, "retries cannot be negative");
  require(options.backoff.count() >= 0, "backoff cannot be negative");
  require(options.timeout.count() >= 0, "timeout cannot be negative");
  require(options.grace.count() >= 0 && options.grace <= std::chrono::hours(12),
          "grace is from 0 to 12 hours");
  require(options.memory_growth >= 1 && options.memory_growth <= 100,
          "memory_growth is from 1 to 100");
  require(options.memory_growth == 1 || options.memory > 0, "memory_growth needs memory too");
  require(options.nodes >= node_per_item && options.nodes <= 1024, "nodes is from 1 to 1024");
  require(options.max_parallel >= 0, "max_parallel cannot be negative");
  require(std::ranges::all_of(std::views::keys(options.environment), is_variable_name) &&
              std::ranges::all_of(options.secrets, is_variable_name),
          "the name of a variable or secret cannot be empty or contain '='");
  require(!options.environment.contains("CUDA_VISIBLE_DEVICES"),
          "CUDA_VISIBLE_DEVICES is flowrun's to set; ask for gpus instead");
  return faults;
}

bool is_valid_name(std::string_view name, std::string_view extra) {
  const auto allowed = [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '-' || extra.find(c) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= 100 && name[0] != '-' &&
         std::ranges::all_of(name, allowed);
}

bool is_reserved_option(std::string_view name) {
  // Closed for good: options that are added later yield to a flow's parameters instead.
  constexpr std::array<std::string_view, 11> reserved{"max-workers", "keep-going", "on",   "gpu-on",
                                                      "require-gpu", "with",       "seed", "tag",
                                                      "detach",      "dry-run",    "help"};
  return std::ranges::count(reserved, name) > 0;
}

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
      set_option(node.options, change.key, change.value);
    }
  }
} catch (const UsageError& error) {
  throw UsageError(fmt::format("cannot set {}: {}", change.key, error.what()));
}

}  // namespace flowrun
