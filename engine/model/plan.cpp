#include "model/plan.hpp"

#include <algorithm>
#include <istream>
#include <ranges>
#include <sstream>

#include <boost/archive/impl/archive_serializer_map.ipp>
#include <boost/archive/impl/basic_text_iarchive.ipp>
#include <boost/archive/impl/text_iarchive_impl.ipp>
#include <boost/archive/text_iarchive.hpp>
#include <boost/archive/text_oarchive.hpp>
#include <boost/serialization/collection_size_type.hpp>
#include <boost/serialization/map.hpp>
#include <boost/serialization/optional.hpp>
#include <boost/serialization/string.hpp>
#include <boost/serialization/vector.hpp>
#include <boost/serialization/version.hpp>

#include <flowrun/support/error.hpp>

// Stored plans must stay readable, and docs/stored-format.md specifies them. To add a field, raise
// the BOOST_CLASS_VERSION of its class and of `Plan`, and read the field only if `version` is high
// enough.
BOOST_CLASS_VERSION(flowrun::Plan, 3)
BOOST_CLASS_VERSION(flowrun::StepOptions, 3)

namespace flowrun {
namespace {

bool holds_once(const std::vector<std::uint32_t>& ids, std::uint32_t id) {
  return std::ranges::count(ids, id) == 1;
}

/// Ids are given out in order, so whatever is used has a lower one than its user.
bool are_below(const std::vector<ValueId>& values, std::size_t end) {
  return std::ranges::all_of(values, [&](ValueId value) { return value < end || value == no_id; });
}

bool is_sound_value(const Plan& plan, ValueId id) {
  const Plan::Value& value = plan.values[id];
  if (value.scope >= plan.scopes.size()) return false;
  if (value.producer == no_id) return true;
  if (value.producer >= plan.nodes.size()) return false;
  const Plan::Node& node = plan.nodes[value.producer];
  const Plan::Scope& scope = plan.scopes[value.scope];
  if (scope.argument != id) return id == node.completion || holds_once(node.outputs, id);
  return scope.block == value.producer && id > node.completion && !node.inputs.empty();
}

bool has_parts_of_its_kind(const Plan::Node& node) {
  switch (node.kind) {
    case NodeKind::step:
      return node.bodies.empty();
    case NodeKind::switch_on:
      return node.inputs.size() == 1;
    case NodeKind::catching:
      return node.bodies.size() == 1;
    case NodeKind::foreach:
    case NodeKind::loop:
    case NodeKind::study:
      return node.bodies.size() == 1 && !node.inputs.empty();
  }
  return false;
}

bool is_sound_node(const Plan& plan, NodeId id) {
  const Plan::Node& node = plan.nodes[id];
  const auto is_own = [&](ValueId value) {
    return value < plan.values.size() && plan.values[value].producer == id &&
           plan.values[value].scope == node.scope;
  };
  const auto is_body = [&](ScopeId body) {
    if (body <= node.scope || body >= plan.scopes.size()) return false;
    const Plan::Scope& scope = plan.scopes[body];
    return scope.block == id && scope.results.size() >= node.outputs.size() &&
           are_below(scope.results,
                     node.outputs.empty() ? plan.values.size() : std::ranges::min(node.outputs));
  };
  return node.scope < plan.scopes.size() && has_parts_of_its_kind(node) &&
         is_own(node.completion) && std::ranges::all_of(node.outputs, is_own) &&
         are_below(node.inputs, node.completion) && are_below(node.after, plan.values.size()) &&
         std::ranges::all_of(node.bodies, is_body);
}

bool is_sound_scope(const Plan& plan, ScopeId id) {
  const Plan::Scope& scope = plan.scopes[id];
  const auto is_inside = [&](NodeId node) {
    return node < plan.nodes.size() && plan.nodes[node].scope == id;
  };
  if (!std::ranges::all_of(scope.nodes, is_inside)) return false;
  if (id == Plan::root) return scope.argument == no_id && scope.results.empty();
  return scope.block < plan.nodes.size() && holds_once(plan.nodes[scope.block].bodies, id) &&
         (scope.argument == no_id || scope.argument < plan.values.size());
}

/// Whether the plan's ids fit together as wiring makes them, so that following them neither leaves
/// a list nor goes in circles. What an author can get wrong is left for `validate` to explain.
bool is_well_formed(const Plan& plan) {
  const auto all = [&](const auto& parts, const auto& is_sound) {
    return std::ranges::all_of(std::views::iota(0U, static_cast<std::uint32_t>(parts.size())),
                               [&](std::uint32_t id) { return is_sound(plan, id); });
  };
  const auto has_value = [&](const auto& part) { return part.value < plan.values.size(); };
  return !plan.scopes.empty() && all(plan.values, is_sound_value) &&
         all(plan.nodes, is_sound_node) && all(plan.scopes, is_sound_scope) &&
         std::ranges::all_of(plan.parameters, has_value) &&
         std::ranges::all_of(plan.constants, has_value);
}

void fields(auto& archive, auto&... each) { (archive & ... & each); }

void duration(auto& archive, std::chrono::milliseconds& time) {
  std::int64_t count = time.count();
  archive & count;
  time = std::chrono::milliseconds(count);
}

/// Reads what Boost's `text_oarchive` wrote. Boost's own reader allocates whatever size the text
/// claims for a string or a list; this one refuses more elements in all than the text has bytes.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): that is how archives are derived
class BoundedArchive : public boost::archive::text_iarchive_impl<BoundedArchive> {
 public:
  BoundedArchive(std::istream& stream, std::size_t bytes)
      : text_iarchive_impl(stream, 0), room_(bytes) {
    init();
  }

  template <class T>
  void load(T& value) {
    text_iarchive_impl::load(value);
  }

  void load(boost::serialization::collection_size_type& count) {
    count = boost::serialization::collection_size_type(take_size());
  }

  void load(std::string& text) {
    text.resize(take_size());
    is.get();  // Skips the blank before the string.
    is.read(text.data(), std::ssize(text));
  }

 private:
  std::size_t take_size() {
    std::size_t size = 0;
    load(size);
    using Fault = boost::archive::archive_exception;
    if (size > room_) throw Fault(Fault::input_stream_error);
    room_ -= size;
    return size;
  }

  std::size_t room_;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): Boost finds these by argument-dependent lookup
void serialize(auto& archive, StepOptions& o, unsigned version) {
  fields(archive, o.cpus, o.memory, o.gpus, o.gpu_memory, o.retries, o.memory_growth, o.cache,
         o.version.text, o.environment, o.secrets, o.conda, o.executor, o.max_parallel);
  duration(archive, o.backoff);
  duration(archive, o.timeout);
  if (version >= 1) duration(archive, o.grace);
  if (version >= 2) fields(archive, o.nodes, o.same_seed);
  if (version >= 3) fields(archive, o.temporary);
}

void serialize(auto& archive, Plan::Place& place, unsigned /*version*/) {
  fields(archive, place.file, place.line);
}

void serialize(auto& archive, Plan::Value& value, unsigned /*version*/) {
  fields(archive, value.type, value.name, value.scope, value.producer);
}

void serialize(auto& archive, Plan::Parameter& p, unsigned /*version*/) {
  fields(archive, p.name, p.help, p.value, p.fallback, p.choices, p.place);
}

void serialize(auto& archive, Plan::Constant& constant, unsigned /*version*/) {
  fields(archive, constant.value, constant.cbor);
}

void serialize(auto& archive, Plan::Node& n, unsigned /*version*/) {
  fields(archive, n.kind, n.name, n.scope, n.inputs, n.after, n.outputs, n.completion, n.bodies,
         n.options, n.place);
}

void serialize(auto& archive, Plan::Scope& scope, unsigned /*version*/) {
  fields(archive, scope.block, scope.nodes, scope.argument, scope.results, scope.label);
}

void serialize(auto& archive, Plan::Mistake& mistake, unsigned /*version*/) {
  fields(archive, mistake.place, mistake.message);
}

void serialize(auto& archive, CloudOptions& c, unsigned /*version*/) {
  fields(archive, c.vm_type, c.region, c.image, c.spot, c.max_cost);
}

void serialize(auto& archive, Plan& p, unsigned version) {
  // Boost itself would read on, and take the new fields for others.
  using Fault = boost::archive::archive_exception;
  if (version > boost::serialization::version<Plan>::value)
    throw Fault(Fault::unsupported_class_version);
  fields(archive, p.flow, p.parameters, p.constants, p.values, p.nodes, p.scopes, p.mistakes,
         p.environments, p.cloud);
}
// NOLINTEND(misc-use-internal-linkage)

std::string to_text(const Plan& plan) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  boost::archive::text_oarchive(text) << plan;
  return text.str();
}

Plan plan_from_text(const std::string& text) try {
  std::istringstream stream(text);
  stream.imbue(std::locale::classic());
  Plan plan;
  BoundedArchive(stream, text.size()) >> plan;
  if (!is_well_formed(plan)) throw Error("a flow's plan is damaged: its parts do not fit together");
  plan.index_steps();
  return plan;
} catch (const boost::archive::archive_exception& error) {
  throw Error(std::string("cannot read a flow's plan, which is damaged or from a newer flowrun: ") +
              error.what());
}

}  // namespace flowrun
