// Where a task's inputs came from. It follows the plan, since equal values may have many makers.

#include "inspecting/trials.hpp"
#include "web/api/topics.hpp"

namespace flowrun::web {
namespace {

constexpr std::size_t most_sources = 12;

/// Follows a value back through the blocks around it, to the parameters and results that it is, is
/// an item of, or gathers.
class Tracer {
 public:
  /// With a `branch`, the first foreach that is met is followed only into that one.
  explicit Tracer(Request& request, std::optional<std::size_t> branch = {})
      : request_(&request), index_(&request.index()), plan_(&index_->plan()), branch_(branch) {}

  /// `at` are the indices of a task that can see the value.
  void follow(ValueId id, Indices at) {
    const Plan::Value& value = plan_->values[id];
    at.resize(plan_->indexed_scopes(Plan::Node{.scope = value.scope}).size());
    if (value.producer == no_id) {
      add_parameter(id);
      return;
    }
    const Plan::Node& node = plan_->nodes[value.producer];
    const auto position =
        static_cast<std::size_t>(std::ranges::find(node.outputs, id) - node.outputs.begin());
    if (node.is_step()) {
      add_result(value.producer, position, at);
    } else if (plan_->scopes[value.scope].argument != id) {
      follow_output(node, position, at);
    } else if (node.kind == NodeKind::loop) {
      const std::size_t round = at.back();
      at.pop_back();
      follow_loop_state(node, round, at);
    } else {
      follow(node.inputs[0], at);
    }
  }

  Document sources = Document::array();
  /// How many branches were not followed.
  std::size_t more = 0;

 private:
  void follow_output(const Plan::Node& block, std::size_t position, const Indices& at) {
    const ScopeId body = block.bodies[0];
    const auto follow_into = [&](std::size_t branch) {
      follow(plan_->scopes[body].results[position], with(at, branch));
    };
    if (block.kind == NodeKind::loop) {
      follow_loop_state(block, index_->width_of(body, at), at);
    } else if (block.kind == NodeKind::study) {
      for (const std::size_t trial : front_of(body, at))
        sources.size() < most_sources ? follow_into(trial) : void(++more);
    } else if (block.kind != NodeKind::foreach) {
      for (const ScopeId arm : arms_taken(block, at))
        follow(plan_->scopes[arm].results[position], at);
    } else if (const auto only = std::exchange(branch_, std::nullopt)) {
      follow_into(*only);
    } else {
      const std::size_t width = index_->width_of(body, at);
      std::size_t branch = 0;
      while (branch < width && sources.size() < most_sources) follow_into(branch++);
      more += width - branch;
    }
  }

  /// The state after so many rounds.
  void follow_loop_state(const Plan::Node& loop, std::size_t rounds, const Indices& at) {
    const Plan::Scope& body = plan_->scopes[loop.bodies[0]];
    if (rounds == 0 || body.results[0] == body.argument) {
      follow(loop.inputs[0], at);
    } else {
      follow(body.results[0], with(at, rounds - 1));
    }
  }

  /// The one that ran a task, or else those that have no step to tell by.
  std::vector<ScopeId> arms_taken(const Plan::Node& block, const Indices& at) const {
    std::vector<ScopeId> stepless;
    for (const ScopeId arm : block.bodies) {
      const std::vector<NodeId> steps = index_->steps_in(arm);
      if (steps.empty()) stepless.push_back(arm);
      for (const NodeId step : steps) {
        const auto tasks = index_->tasks(step, at);
        if (!tasks.empty() && tasks[0].status != Status::skipped) return {arm};
      }
    }
    return stepless;
  }

  std::vector<std::size_t> front_of(ScopeId body, const Indices& at) const {
    const std::string study =
        index_->name_of({.step = plan_->scopes[body].nodes[0], .indices = at});
    std::vector<std::size_t> numbers;
    for (const cli::TrialRow& row : cli::read_trials(request_->browser(), request_->run(), study)) {
      if (row.is_on_front) numbers.push_back(row.task.indices().back());
    }
    return numbers;
  }

  void add_parameter(ValueId id) {
    const auto parameter = std::ranges::find(plan_->parameters, id, &Plan::Parameter::value);
    if (parameter == plan_->parameters.end()) return;
    const auto values = request_->catalog().inputs_of(request_->run().id).parameter_values();
    sources.push_back(request_->link("parameters", parameter->name, values.at(parameter->name)));
  }

  void add_result(NodeId step, std::size_t position, const Indices& at) {
    const auto tasks = index_->tasks(step, at);
    if (tasks.empty()) return;
    const TaskRecord task = request_->record_of(tasks[0]);
    if (task.status != Status::succeeded) return;
    const auto& [name, artifact] = task.artifacts.at(position);
    sources.emplace_back(request_->link(task.name, name, artifact))
        .update({{"task", task.name}, {"items", items_of(*request_, task)}});
  }

  static Indices with(Indices outer, std::size_t inner) {
    outer.push_back(inner);
    return outer;
  }

  Request* request_;
  const RunIndex* index_;
  const Plan* plan_;
  std::optional<std::size_t> branch_;
};

const std::vector<ValueId>& input_values(Request& request, const TaskRecord& task) {
  const RunIndex& index = request.index();
  return index.plan().nodes[index.step_named(task.step())].inputs;
}

/// Where a list holds the artifact, if it holds it exactly once.
std::optional<std::size_t> position_in(const ArtifactStore& store, const Artifact& list,
                                       const Artifact& wanted) {
  constexpr std::size_t largest_searched = std::size_t{16} << 20;
  const Envelope envelope = store.envelope(list);
  if (!element_type(envelope.type) || envelope.size > largest_searched) return std::nullopt;
  const Document elements = load_document(store, list);
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; elements.is_array() && i < elements.size(); ++i) {
    if (artifact_in(elements[i]) == wanted) positions.push_back(i);
  }
  return positions.size() == 1 ? std::optional(positions[0]) : std::nullopt;
}

bool is_plain_value(const ArtifactStore& store, const Artifact& artifact) {
  return artifact.inline_envelope() && store.envelope(artifact).format == formats::value &&
         load_document(store, artifact).is_primitive();
}

}  // namespace

std::optional<Document> original_of(Request& request, const TaskRecord& task,
                                    const Artifact& result) try {
  if (is_plain_value(request.store(), result)) return std::nullopt;
  for (std::size_t i = 0; i < task.inputs.size(); ++i) {
    const auto branch = position_in(request.store(), task.inputs[i], result);
    if (!branch && task.inputs[i] != result) continue;
    Tracer tracer(request, branch);
    tracer.follow(input_values(request, task).at(i), task.indices());
    for (const Document& source : tracer.sources) {
      if (source.at("digest") == result.digest().hex()) return std::make_optional(source);
    }
  }
  return std::nullopt;
} catch (const Error&) {  // An input is lost, or was temporary.
  return std::nullopt;
}

Document inputs_json(Request& request, const TaskRecord& task) {
  Document inputs = Document::array();
  for (std::size_t i = 0; i < task.inputs.size(); ++i) {
    Tracer tracer(request);
    tracer.follow(input_values(request, task).at(i), task.indices());
    inputs.emplace_back(request.summary(task.inputs[i]))
        .update({{"sources", tracer.sources}, {"more", tracer.more}});
  }
  return inputs;
}

Document topics::lineage(Request& request) {
  const TaskRecord maker = request.task();
  if (const auto original = original_of(request, maker, request.artifact()))
    return {{"is_picked", true}, {"sources", Document::array({*original})}, {"more", 0}};
  Tracer tracer(request);
  if (!maker.inputs.empty()) {
    for (const ValueId value : input_values(request, maker)) tracer.follow(value, maker.indices());
  }
  Document distinct = Document::array();
  for (const Document& source : tracer.sources) {
    if (std::ranges::count(distinct, source) == 0) distinct.push_back(source);
  }
  return {{"is_picked", false}, {"sources", distinct}, {"more", tracer.more}};
}

}  // namespace flowrun::web
