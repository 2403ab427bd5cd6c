#include <sstream>

#include <boost/archive/text_oarchive.hpp>
#include <boost/serialization/map.hpp>
#include <boost/serialization/optional.hpp>
#include <boost/serialization/string.hpp>
#include <boost/serialization/vector.hpp>
#include <boost/serialization/version.hpp>

#include <flowrun/support/error.hpp>

#include "plan/bounded_archive.hpp"
#include "plan/plan.hpp"
#include "plan/structure.hpp"

// Stored plans must stay readable, and docs/storage.md specifies them. To add a field, raise the
// BOOST_CLASS_VERSION of its class and of `Plan`, and read the field only if `version` is high
// enough.
BOOST_CLASS_VERSION(flowrun::Plan, 1)
BOOST_CLASS_VERSION(flowrun::StepOptions, 1)

namespace flowrun {
namespace {

void fields(auto& archive, auto&... each) { (archive & ... & each); }

void duration(auto& archive, std::chrono::milliseconds& time) {
  std::int64_t count = time.count();
  archive & count;
  time = std::chrono::milliseconds(count);
}

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): Boost finds these by argument-dependent lookup
void serialize(auto& archive, StepOptions& o, unsigned version) {
  fields(archive, o.cpus, o.memory, o.gpus, o.gpu_memory, o.retries, o.memory_growth, o.cache,
         o.version.text, o.environment, o.secrets, o.conda, o.executor, o.max_parallel);
  duration(archive, o.backoff);
  duration(archive, o.timeout);
  if (version >= 1) duration(archive, o.grace);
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
  return plan;
} catch (const boost::archive::archive_exception& error) {
  throw Error(std::string("cannot read a flow's plan, which is damaged or from a newer flowrun: ") +
              error.what());
}

}  // namespace flowrun
