#include "core/validate.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/limits.hpp>
#include <flowrun/support/text.hpp>

#include "model/graph.hpp"
#include "model/options.hpp"
#include "model/state.hpp"
#include "model/study_settings.hpp"

namespace flowrun {
namespace {

/// Gives null for each value that only a run will tell.
std::vector<Document> known_values(const Plan& plan, const std::vector<ValueId>& values,
                                   const std::map<std::string, Document>& parameters = {}) {
  std::map<ValueId, Document> known;
  for (const auto& [value, cbor] : plan.constants) {
    if (std::ranges::count(values, value) > 0 && !cbor.empty()) known[value] = from_cbor(cbor);
  }
  for (const auto& [name, value] : parameters) known[plan.find_parameter(name)->value] = value;
  std::vector<Document> documents(values.size());
  std::ranges::transform(values, documents.begin(), [&](ValueId value) { return known[value]; });
  return documents;
}

class Checker {
 public:
  explicit Checker(const Plan& plan) : plan_(&plan), mistakes_(plan.mistakes) {}

  std::vector<Plan::Mistake> run() && {
    check_name({}, "flow", plan_->flow, "");
    if (plan_->step_names().empty() && mistakes_.empty()) report({}, "the flow has no step");
    check_parameters();
    std::set<std::string> steps;
    for (const Plan::Node& node : plan_->nodes) {
      check_uses(node, node.inputs, node.scope);
      // What a study comes after is what its trials use, and is reported for them.
      if (node.kind != NodeKind::study) check_uses(node, node.after, node.scope);
      for (const ScopeId body : node.bodies) check_uses(node, plan_->scopes[body].results, body);
      node.is_step() ? check_step(node, steps) : check_depth(node);
      if (node.kind == NodeKind::switch_on) check_switch(node);
      if (node.kind == NodeKind::study) check_study(node);
    }
    check_cycles();
    std::ranges::stable_sort(mistakes_, {}, [](const Plan::Mistake& mistake) {
      return std::tie(mistake.place.file, mistake.place.line);
    });
    return std::move(mistakes_);
  }

 private:
  static std::string describe(const Plan::Node& node) {
    if (node.is_step()) return fmt::format("step '{}'", node.name);
    return fmt::format("the {} at line {}", name_of(node.kind), node.place.line);
  }

  void report(const Plan::Place& place, std::string message) {
    mistakes_.push_back({place, std::move(message)});
  }

  void check_name(const Plan::Place& place, std::string_view noun, const std::string& name,
                  std::string_view extra) {
    if (is_valid_name(name, extra)) return;
    report(place,
           fmt::format("'{}' cannot be the name of a {}: use ASCII letters, digits, '_' and '-'",
                       one_line(name), noun));
  }

  void check_parameters() {
    std::set<std::string> seen;
    for (const Plan::Parameter& parameter : plan_->parameters) {
      const std::string& name = parameter.name;
      check_name(parameter.place, "parameter", name, "");
      // A flow that is written for Metaflow cannot know flowrun's options, so those yield.
      if (is_reserved_option(name) && !state::is_passed_in(*plan_)) {
        report(parameter.place, fmt::format("the parameter '{0}' needs another name: --{0} is an "
                                            "option of flowrun",
                                            name));
      }
      if (!seen.insert(name).second) {
        report(parameter.place, fmt::format("there is already a parameter '{}'", name));
      }
    }
  }

  void check_uses(const Plan::Node& node, const std::vector<ValueId>& values, ScopeId from) {
    for (const ValueId value : values) {
      if (value == no_id) {
        report(node.place, describe(node) + " uses a Value that was never assigned");
        continue;
      }
      const ScopeId home = plan_->values[value].scope;
      ScopeId scope = from;
      while (scope != home && scope != no_id) scope = plan_->outside(scope);
      if (scope == home) continue;
      report(node.place,
             fmt::format("{} uses a value from inside {}; return it from that block",
                         describe(node), describe(plan_->nodes[plan_->scopes[home].block])));
    }
  }

  void check_step(const Plan::Node& step, std::set<std::string>& seen) {
    check_name(step.place, "step", step.name, ":");
    if (!seen.insert(step.name).second) {
      report(step.place, fmt::format("there is already a step '{}'; rename one, or wrap each in "
                                     "flow.group()",
                                     step.name));
    }
    std::set<std::string> results;
    for (const ValueId output : step.outputs) {
      const std::string& name = plan_->values[output].name;
      check_name(step.place, "result", name, ".");
      if (!results.insert(name).second) {
        report(step.place, fmt::format("{} has two results called '{}'", describe(step), name));
      }
    }
    for (const std::string& fault : faults_in(step.options)) {
      report(step.place, describe(step) + ": " + fault);
    }
  }

  /// Only the outermost block that is too deep is reported.
  void check_depth(const Plan::Node& block) {
    std::size_t around = 0;
    for (ScopeId scope = block.scope; scope != Plan::root; scope = plan_->outside(scope)) ++around;
    if (around != limits::block_depth) return;
    report(block.place, fmt::format("blocks are nested more than {} deep", limits::block_depth));
  }

  void check_switch(const Plan::Node& node) {
    if (node.inputs[0] == no_id) return;
    const std::string& type = plan_->values[node.inputs[0]].type;
    const bool integral = type.size() <= 3 && (type.starts_with('i') || type.starts_with('u'));
    const bool is_open = type == any_type || type == state::layer_type;
    if (!is_open && !integral && type != "string" && type != "bool") {
      report(node.place, "a switch selects by a string, an integer or a bool, not by " + type);
      return;
    }
    std::set<std::string> seen;
    for (const ScopeId body : node.bodies) {
      const auto& cbor = plan_->scopes[body].label;
      const Document label = cbor ? from_cbor(*cbor) : Document();
      const std::string arm = cbor ? "when(" + json_text(label) + ")" : "otherwise";
      if (!seen.insert(arm).second) report(node.place, "the switch has two arms " + arm);
      const bool fits = is_open || (integral && label.is_number_integer()) ||
                        (type == "string" && label.is_string()) ||
                        (type == "bool" && label.is_boolean());
      if (cbor && !fits) report(node.place, fmt::format("{} can never equal a {}", arm, type));
    }
  }

  void check_study(const Plan::Node& node) try {
    StudySettings::from(known_values(*plan_, node.inputs)).check_fit(*plan_, node);
  } catch (const UsageError& error) {
    report(node.place, describe(node) + ": " + error.what());
  }

  void check_cycles() {
    for (const std::vector<NodeId>& cycle : find_cycles(*plan_)) {
      std::vector<std::string> names(cycle.size());
      std::ranges::transform(cycle, names.begin(),
                             [&](NodeId id) { return describe(plan_->nodes[id]); });
      report(plan_->nodes[cycle[0]].place,
             fmt::format(".after() makes a cycle of {}", fmt::join(names, ", ")));
    }
  }

  const Plan* plan_;
  std::vector<Plan::Mistake> mistakes_;
};

}  // namespace

std::vector<Plan::Mistake> find_mistakes(const Plan& plan) { return Checker(plan).run(); }

void validate(const Plan& plan) {
  const std::vector<Plan::Mistake> mistakes = find_mistakes(plan);
  if (mistakes.empty()) return;
  std::string message =
      fmt::format("{} has {}:", plan.flow, counted(mistakes.size(), "wiring error"));
  for (const auto& [place, text] : mistakes) {
    message += place.file.empty() ? "\n" : fmt::format("\n{}:{}: ", place.file, place.line);
    message += text;
  }
  throw UsageError(message);
}

void check_study_settings(const Plan& plan, const std::map<std::string, Document>& parameters) {
  for (const Plan::Node& node : plan.nodes) {
    if (node.kind == NodeKind::study)
      StudySettings::from(known_values(plan, node.inputs, parameters)).check_fit(plan, node);
  }
}

void check_fit(const Plan::Node& step, const Borrowing& borrowing, const Plan& lender) {
  const auto refuse = [&](const std::string& problem) {
    throw UsageError(fmt::format("{}:{}: the step '{}' of {} {}", step.place.file, step.place.line,
                                 borrowing.step, lender.flow, problem));
  };
  const Plan::Node* original = lender.find_step(borrowing.step);
  if (!original) refuse("does not exist" + suggest(borrowing.step, lender.step_names()));
  if (lender.is_trial(*original)) refuse("is a study's, and only a plain step can be borrowed");
  if (original->inputs.size() == step.inputs.size() &&
      original->outputs.size() == step.outputs.size())
    return;
  std::vector<std::string> types;
  std::vector<std::string> names;
  types.reserve(original->inputs.size());
  names.reserve(original->outputs.size());
  for (const ValueId input : original->inputs) types.push_back(lender.values[input].type);
  for (const ValueId output : original->outputs) names.push_back(lender.values[output].name);
  refuse(fmt::format("takes ({}), and has outputs={}", fmt::join(types, ", "), names));
}

}  // namespace flowrun
