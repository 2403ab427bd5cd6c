#include "scheduler/task_keys.hpp"

// Stored runs are resumed by these keys, so what goes into them must never change.

namespace flowrun {

Digest definition_of(const Plan& plan, const Plan::Node& step) {
  Hasher hasher;
  hasher.field(step.name).field(step.options.version.text);
  for (const auto* values : {&step.inputs, &step.outputs}) {
    hasher.field(values->size());
    for (const ValueId value : *values) hasher.field(plan.values[value].type);
  }
  for (const auto& [name, value] : step.options.environment) hasher.field(name).field(value);
  if (!step.options.conda.empty()) hasher.field(recipe_for(plan, step));
  return hasher.finish();
}

TaskKeys::TaskKeys(const Plan& plan, std::uint64_t seed) : seed_(seed) {
  for (const Plan::Node& node : plan.nodes) definitions_.push_back(definition_of(plan, node));
}

Digest TaskKeys::assign(const Dataflow::Ready& task) {
  Hasher hasher;
  hasher.field(definitions_[task.step].bytes()).field(seed_);
  for (const Artifact& input : task.inputs) hasher.field(input.digest().bytes());
  for (const Digest& earlier : task.after) hasher.field(earlier.bytes());
  const Digest work = hasher.finish();
  return Hasher().field(work.bytes()).field(occurrences_[work]++).finish();
}

}  // namespace flowrun
