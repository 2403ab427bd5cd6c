#pragma once

#include <optional>
#include <string>
#include <vector>

#include <flowrun/artifacts/fields.hpp>
#include <flowrun/step_options.hpp>
#include <flowrun/wiring/ids.hpp>

namespace flowrun {

/// What a run's options ask of its cloud executors, over their settings. Empty means no change.
struct CloudOptions {
  std::string vm_type{};
  std::string region{};
  std::string image{};
  std::optional<bool> spot{};
  /// Dollars.
  std::optional<double> max_cost{};

  bool chooses_machines() const { return !(vm_type + region + image).empty() || spot; }

  /// Returns these options, with what they leave open taken from `earlier`.
  CloudOptions over(const CloudOptions& earlier) const {
    return {vm_type.empty() ? earlier.vm_type : vm_type, region.empty() ? earlier.region : region,
            image.empty() ? earlier.image : image, spot ? spot : earlier.spot,
            max_cost ? max_cost : earlier.max_cost};
  }

  FLOWRUN_FIELDS(vm_type, region, image, spot, max_cost)
};

/// When a schedule starts a flow.
struct Timing {
  std::string cron{};
  /// Such as "Europe/Paris". Empty for the machine's own.
  std::string timezone{};
  /// In place of `cron`: the flows that must each have succeeded since the last start.
  std::vector<std::string> after{};

  FLOWRUN_FIELDS(cron, timezone, after)
};

/// A flow's wiring, with no code and no C++ types. Nodes are in the order that they were declared.
struct Plan {
  struct Place {
    std::string file{};
    std::uint32_t line = 0;

    FLOWRUN_FIELDS(file, line)
  };

  struct Value {
    std::string type{};
    /// An artifact's or parameter's name, where it has one.
    std::string name{};
    ScopeId scope = root;
    /// The node whose output, completion or argument it is. None for a parameter or a constant.
    NodeId producer = no_id;

    FLOWRUN_FIELDS(type, name, scope, producer)
  };

  struct Parameter {
    std::string name{};
    std::string help{};
    ValueId value = no_id;
    /// As CBOR. Nothing if it is required.
    std::optional<std::string> fallback{};
    std::vector<std::string> choices{};
    Place place{};

    FLOWRUN_FIELDS(name, help, value, fallback, choices, place)
  };

  struct Constant {
    ValueId value = no_id;
    std::string cbor{};

    FLOWRUN_FIELDS(value, cbor)
  };

  struct Node {
    NodeKind kind = NodeKind::step;
    /// Empty for a block.
    std::string name{};
    ScopeId scope = root;
    std::vector<ValueId> inputs{};
    std::vector<ValueId> after{};
    std::vector<ValueId> outputs{};
    ValueId completion = no_id;
    std::vector<ScopeId> bodies{};
    StepOptions options{};
    Place place{};

    bool is_step() const { return kind == NodeKind::step; }
    /// Meaningful only once the step has been routed.
    bool is_remote() const { return !options.executor.empty(); }

    FLOWRUN_FIELDS(kind, name, scope, inputs, after, outputs, completion, bodies, options, place)
  };

  /// The flow's top level, or a body of a block.
  struct Scope {
    NodeId block = no_id;
    std::vector<NodeId> nodes{};
    ValueId argument = no_id;
    std::vector<ValueId> results{};
    /// For an arm of a switch: its selector as CBOR, or nothing for `otherwise`.
    std::optional<std::string> label{};

    FLOWRUN_FIELDS(block, nodes, argument, results, label)
  };

  struct Mistake {
    Place place{};
    std::string message{};

    FLOWRUN_FIELDS(place, message)
  };

  static constexpr ScopeId root = 0;

  std::string flow{};
  std::vector<Parameter> parameters{};
  std::vector<Constant> constants{};
  std::vector<Value> values{};
  std::vector<Node> nodes{};
  std::vector<Scope> scopes{Scope{}};
  /// The mistakes found while wiring, which could not be left for `validate` to find.
  std::vector<Mistake> mistakes{};
  /// The recipe of each environment that a step names. A run adds those of `flowrun env`.
  std::map<std::string, std::string> environments{};
  /// What the flow suggests to `schedule add`. It is not stored with a run.
  Timing timing{};
  /// Filled in for a run.
  CloudOptions cloud{};

  /// Derived from `nodes`.
  std::map<std::string, NodeId, std::less<>> step_ids{};

  void index_steps() {
    for (NodeId id = 0; id < nodes.size(); ++id) {
      if (nodes[id].is_step()) step_ids.emplace(nodes[id].name, id);
    }
  }
  const Parameter* find_parameter(std::string_view name) const {
    const auto found = std::ranges::find(parameters, name, &Parameter::name);
    return found == parameters.end() ? nullptr : &*found;
  }
  const Node* find_step(std::string_view name) const {
    const auto found = step_ids.find(name);
    return found == step_ids.end() ? nullptr : &nodes[found->second];
  }
  std::vector<std::string> step_names() const {
    std::vector<std::string> names;
    for (const Node& node : nodes) {
      if (node.is_step()) names.push_back(node.name);
    }
    return names;
  }

  bool is_trial(const Node& step) const {
    return step.scope != root && nodes[scopes[step.scope].block].kind == NodeKind::study;
  }

  /// The scope around `scope`, or `no_id` around the root.
  ScopeId outside(ScopeId scope) const {
    return scope == root ? no_id : nodes[scopes[scope].block].scope;
  }

  /// The bodies of the foreach, loop and study blocks that the node is in, outermost first. Each
  /// gives its tasks one index.
  std::vector<ScopeId> indexed_scopes(const Node& node) const {
    std::vector<ScopeId> indexed;
    for (ScopeId scope = node.scope; scope != root; scope = outside(scope)) {
      if (scopes[scope].argument != no_id) indexed.insert(indexed.begin(), scope);
    }
    return indexed;
  }

  FLOWRUN_FIELDS(flow, parameters, constants, values, nodes, scopes, mistakes, environments, timing)
};

/// The recipe of the step's conda environment. Empty if the step has none.
inline std::string recipe_for(const Plan& plan, const Plan::Node& step) {
  const auto found = plan.environments.find(step.options.conda);
  return found == plan.environments.end() ? "" : found->second;
}

/// How the flow's author would name a kind of node.
inline std::string_view name_of(NodeKind kind) {
  switch (kind) {
    case NodeKind::foreach:
      return "foreach";
    case NodeKind::switch_on:
      return "switch";
    case NodeKind::loop:
      return "loop";
    case NodeKind::catching:
      return "catching";
    case NodeKind::study:
      return "study";
    case NodeKind::step:
      break;
  }
  return "step";
}

/// The form in which a plan is stored with each run.
std::string to_text(const Plan& plan);
Plan plan_from_text(const std::string& text);

}  // namespace flowrun
