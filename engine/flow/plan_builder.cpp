
#include "flow/plan_builder.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/support/text.hpp>

#include "model/study_settings.hpp"

namespace flowrun {
namespace {

using detail::Where;

Plan::Place place_of(Where where) { return {where.file_name(), where.line()}; }

template <class T>
std::uint32_t append(std::vector<T>& list, T element) {
  list.push_back(std::move(element));
  return static_cast<std::uint32_t>(list.size() - 1);
}

class PlanBuilder final : public detail::Builder {
 public:
  explicit PlanBuilder(WiredFlow& flow) : flow_(&flow), plan_(&flow.plan) {}

  ValueId add_parameter(detail::ParameterDeclaration declaration, Where where) override {
    Plan::Parameter parameter{
        .name = declaration.name,
        .help = declaration.help,
        .value = append(plan_->values, {.type = declaration.type, .name = declaration.name}),
        .choices = declaration.choices,
        .place = place_of(where)};
    if (declaration.encode_default) {
      parameter.fallback = encoded(declaration.encode_default, "the default", where);
    }
    plan_->parameters.push_back(parameter);
    flow_->parsers[declaration.name] = std::move(declaration.parse);
    return parameter.value;
  }

  ValueId add_constant(std::string type, FunctionRef<std::string()> encode, Where where) override {
    const ValueId value = append(plan_->values, {.type = std::move(type)});
    plan_->constants.push_back({value, encoded(encode, "a constant", where)});
    return value;
  }

  NodeId add_step(const std::string& name, const StepOptions& options, std::vector<ValueId> inputs,
                  const detail::StepBody& body, Where where) override {
    const NodeId id = add_block(NodeKind::step, std::move(inputs), where);
    Plan::Node& step = plan_->nodes[id];
    step.name = prefixes_.back() + name;
    step.options = options;
    flow_->steps[step.name] = body;
    return id;
  }

  NodeId add_study(const std::string& name, const StepOptions& options,
                   const detail::StudyDeclaration& study, const detail::StepBody& body,
                   Where where) override {
    const NodeId block = add_block(NodeKind::study, study.settings, where);
    // The study waits for its trials' inputs, so a trial is ready as soon as it is added.
    plan_->nodes[block].after = study.inputs;

    enter_body(block, {});
    const ValueId number = add_argument(type_tag<std::int64_t>());
    const NodeId trial = add_step(name, options, study.inputs, body, where);
    // These settings are in the trials' keys. The others may change, and the trials still count.
    using enum StudySettings::Input;
    for (const auto setting : {direction, sampler, pruner, min_reports, first})
      run_after(trial, study.settings.at(static_cast<std::size_t>(setting)));
    run_after(trial, number);
    for (const std::string& type : study.result_types) add_output(trial, type);
    name_outputs(trial, {"score", "parameters"});
    leave_body(plan_->nodes[trial].outputs);
    return block;
  }

  void enter_group(const std::string& name) override {
    prefixes_.push_back(prefixes_.back() + name + ":");
  }
  void leave_group() override { prefixes_.pop_back(); }

  NodeId add_block(NodeKind kind, std::vector<ValueId> inputs, Where where) override {
    const NodeId id = append(
        plan_->nodes,
        {.kind = kind, .scope = scope_, .inputs = std::move(inputs), .place = place_of(where)});
    plan_->nodes[id].completion = append(plan_->values, {.scope = scope_, .producer = id});
    plan_->scopes[scope_].nodes.push_back(id);
    return id;
  }

  void enter_body(NodeId block, std::optional<std::string> label) override {
    scope_ = append(plan_->scopes, {.block = block, .label = std::move(label)});
    plan_->nodes[block].bodies.push_back(scope_);
  }

  ValueId add_argument(std::string type) override {
    Plan::Scope& body = plan_->scopes[scope_];
    const NodeKind kind = plan_->nodes[body.block].kind;
    std::string name = kind == NodeKind::loop ? "state" : "item";
    if (kind == NodeKind::study) name = "trial";
    body.argument = append(plan_->values, {std::move(type), name, scope_, body.block});
    return body.argument;
  }

  void leave_body(std::vector<ValueId> results) override {
    plan_->scopes[scope_].results = std::move(results);
    scope_ = plan_->outside(scope_);
  }

  ValueId add_output(NodeId id, std::string type) override {
    Plan::Node& node = plan_->nodes[id];
    node.outputs.push_back(
        append(plan_->values, {std::move(type), default_name(node), node.scope, id}));
    return node.outputs.back();
  }

  void name_outputs(NodeId node, const std::vector<std::string>& names) override {
    for (std::size_t i = 0; i < names.size(); ++i) {
      plan_->values[plan_->nodes[node].outputs[i]].name = names[i];
    }
    if (const auto trial = trial_of(node)) name_outputs(*trial, names);
  }

  void run_after(NodeId node, ValueId value) override {
    plan_->nodes[node].after.push_back(value);
    if (const auto trial = trial_of(node)) run_after(*trial, value);
  }

  ValueId completion_of(NodeId node) override { return plan_->nodes[node].completion; }

 private:
  std::optional<NodeId> trial_of(NodeId id) const {
    const Plan::Node& node = plan_->nodes[id];
    if (node.kind != NodeKind::study) return std::nullopt;
    return plan_->scopes[node.bodies[0]].nodes[0];
  }

  /// For the node's next output. A block's outputs are called after its body's results.
  std::string default_name(const Plan::Node& node) const {
    const std::size_t position = node.outputs.size();
    if (node.is_step()) return position == 0 ? "result" : fmt::format("result{}", position + 1);
    const ValueId result = plan_->scopes[node.bodies[0]].results[position];
    return result == no_id ? "" : plan_->values[result].name;
  }

  std::string encoded(FunctionRef<std::string()> encode, std::string_view what, Where where) {
    try {
      return encode();
    } catch (const std::exception& error) {
      plan_->mistakes.push_back(
          {place_of(where), fmt::format("cannot store {}: {}", what, error.what())});
      return "";
    }
  }

  WiredFlow* flow_;
  Plan* plan_;
  ScopeId scope_ = Plan::root;
  std::vector<std::string> prefixes_{""};
};

}  // namespace

Value<std::string> Flow::choice(const std::string& name, std::vector<std::string> choices,
                                const std::string& help, Where where) {
  const auto check = [choices](const std::string& given) {
    if (std::ranges::count(choices, given) > 0) return;
    throw UsageError(
        fmt::format("'{}' is not a choice{}", one_line(given, 60), suggest(given, choices)));
  };
  auto declaration =
      detail::declare_parameter<std::string>(name, help, choices.empty() ? "" : choices[0], check);
  declaration.choices = std::move(choices);
  return Value<std::string>(builder_->add_parameter(std::move(declaration), where));
}

std::unique_ptr<detail::Builder> make_builder(WiredFlow& flow) {
  return std::make_unique<PlanBuilder>(flow);
}

WiredFlow wire_flow(const std::string& name, const std::function<void(Flow&)>& wire) {
  WiredFlow wired{.plan = {.flow = name}, .steps = {}, .parsers = {}, .find_code = find_code_of};
  PlanBuilder builder(wired);
  Flow flow(builder);
  wire(flow);
  wired.plan.index_steps();
  return wired;
}

// NOLINTBEGIN(modernize-pass-by-value): a flow's own file would then compile the copy.
detail::StepDeclaration::StepDeclaration(Builder* owner, std::string called,
                                         const StepOptions& wanted, Where place)
    : builder(owner), name(std::move(called)), options(wanted), where(place) {}
// NOLINTEND(modernize-pass-by-value)
detail::StepDeclaration::StepDeclaration(const StepDeclaration& other) = default;
detail::StepDeclaration& detail::StepDeclaration::operator=(const StepDeclaration& other) = default;
detail::StepDeclaration::~StepDeclaration() = default;

void detail::StepBody::add_root(std::uintptr_t address) { functions.push_back(address); }

void detail::Builder::name_outputs_by(NodeId node, std::initializer_list<std::string_view> names) {
  name_outputs(node, {names.begin(), names.end()});
}

}  // namespace flowrun
