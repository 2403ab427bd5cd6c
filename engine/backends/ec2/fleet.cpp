#include "backends/ec2/fleet.hpp"

#include <nlohmann/json.hpp>

#include <flowrun/support/text.hpp>

namespace flowrun::cloud {

Fleet::Fleet(const Ec2Backend& settings, const StoreFolder& store)
    : store_(&store),
      shared_{&settings, hosts::own_program("flowrun-agent", store)},
      prices_(settings.cloud) {
  if (delivers(settings.cloud)) shared_.bucket.emplace(settings.cloud, store);
}

std::unique_ptr<hosts::Host> Fleet::host(const std::string& name) {
  const auto found = started_.find(name);
  return std::make_unique<Machine>(
      shared_, MachineFolder(*store_, name),
      found == started_.end() ? std::nullopt : std::optional(found->second));
}

bool Fleet::has_room(const hosts::HostUse& host, const MachineType& type,
                     const Needs& needs) const {
  const auto found = started_.find(host.name);
  if (found == started_.end() || avoided_.contains(host.name)) return false;
  const hosts::HostState& state = host.state;
  const bool is_sound =
      state.facts ? !state.facts->is_gone : !state.has_answered && state.failure.empty();
  if (found->second.type != type.name || !is_sound) return false;
  if (type.cpus == 0) return host.tasks.empty();
  const hosts::HostFacts size{.capacity = {.cpus = type.cpus, .memory = usable_memory(type)},
                              .gpus = std::vector<Gpu>(static_cast<std::size_t>(type.gpus))};
  return host.load_with(needs, size).has_value();
}

std::optional<std::string> Fleet::place(const Executor::Attempt& attempt,
                                        const std::vector<hosts::HostUse>& hosts) {
  const MachineType type = prices_.type_for(attempt.needs);
  // The first that has room, so that the others fall idle.
  for (const hosts::HostUse& host : hosts) {
    if (has_room(host, type, attempt.needs)) return host.name;
  }
  if (std::ssize(hosts) >= settings().max_machines) return std::nullopt;

  std::string name = "flowrun-" + random_name(12);
  MachineFolder(*store_, name).create({region(), type.name});
  started_[name] = {name, type.name, attempt.spec.facts.run};
  return name;
}

MachineType Fleet::type_of(const std::string& host) const {
  const auto found = started_.find(host);
  if (found != started_.end()) return prices_.named(found->second.type);
  return prices_.named(knows(host) ? MachineFolder(*store_, host).record().type : "");
}

const std::string& Fleet::region() const {
  if (region_.empty()) region_ = aws_region(settings().region);
  return region_;
}

std::optional<Charge> Fleet::host_charge(const std::string& host) const {
  const MachineType type = type_of(host);
  return Charge{.name = host, .machine_type = type.name, .hourly = prices_.hourly(type)};
}

std::optional<Charge> Fleet::task_charge(const std::string& host, const Needs& needs) const {
  Charge charge = prices_.share(type_of(host), needs);
  charge.is_share = true;
  return charge;
}

std::optional<double> Fleet::quote(const Needs& needs) {
  const MachineType type = prices_.type_for(needs);
  region();  // No machine can be started without one.
  return prices_.hourly(type);
}

Document Fleet::describe(const Executor::Attempt& attempt) const {
  const MachineType type = prices_.type_for(attempt.needs);
  const MachineKeys keys{"(a new key)", "(a new key)", "(a new key)"};
  const MachineOrder order{"(a new name)", type.name, attempt.spec.facts.run,
                           user_data_for(*shared_.settings, keys)};
  const Ec2::Image image{settings().ami.empty()
                             ? std::string("(the value of ") + default_image_parameter + ")"
                             : settings().ami,
                         "(the image's root device)"};
  Document description{{"region", region()},
                       {"RunInstances", Ec2::launch_request(settings(), order, image,
                                                            "(a group that lets in SSH from " +
                                                                settings().ssh_from + ")")}};
  if (const auto price = prices_.hourly(type)) description["dollars_an_hour"] = *price;
  return description;
}

}  // namespace flowrun::cloud
