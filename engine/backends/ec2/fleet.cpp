#include "backends/ec2/fleet.hpp"

#include <unistd.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/text.hpp>

#include "backends/backend.hpp"
#include "backends/hosts/ssh_connection.hpp"
#include "execution/gpus.hpp"
#include "registered_backends.hpp"
#include "store/section.hpp"

namespace flowrun::cloud {
namespace {

/// Jobs keep their machine from shutting down, and run in containers if an image is named.
class RentedRunner final : public hosts::JobRunner {
 public:
  explicit RentedRunner(std::string image) : image_(std::move(image)) {}

  /// A coordinator that has fallen silent must not keep the machine alive.
  std::optional<std::chrono::milliseconds> silence_limit() const override {
    return std::chrono::minutes(2);
  }

 private:
  void add_agent(Command& command, const hosts::JobSpec& job) const override {
    command.descriptors[hosts::in_use_descriptor] = hosts::in_use_descriptor;
    std::ranges::copy(agent_command(job), std::back_inserter(command.arguments));
  }

  /// A container sees this folder, the home folder, the GPU leases and the network as a plain
  /// process would.
  Names agent_command(const hosts::JobSpec& job) const {
    if (image_.empty()) return {this_program()};
    create_folders(lease_folder());
    Names words{"docker",
                "run",
                "--rm",
                "--init",
                "--network=host",
                "--ipc=host",
                "--pid=host",
                fmt::format("--user={}:{}", ::getuid(), ::getgid()),
                "--env=HOME",
                "--env=USER",
                "--env=FLOWRUN_GPU_LEASES=" + lease_folder().native()};
    if (job.attempt.needs.gpus > 0 && !discover_gpus().empty()) words.emplace_back("--gpus=all");
    for (const fs::path& folder :
         std::set<fs::path>{variable("HOME").value_or("/tmp"), fs::current_path(), lease_folder()})
      words.push_back(fmt::format("--volume={0}:{0}", folder.native()));
    for (const std::string& name : job.attempt.spec.facts.secrets) words.push_back("--env=" + name);
    words.insert(words.end(), {"--entrypoint=" + this_program().native(), "--", image_});
    return words;
  }

  std::string image_;
};

}  // namespace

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
  // The first machine with room gets the task, so that the others fall idle.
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
  region();  // No machine can be started without a region.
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

void Ec2Backend::read(Section& section) {
  cloud.read(section);
  section.read("region", cloud.region, toml_text);
  section.read("ssh_options", ssh_options, toml_texts);
  section.read("ami", cloud.ami, toml_text);
  section.read("subnet", cloud.subnet, toml_text);
  section.read("instance_profile", cloud.instance_profile, toml_text);
  section.read("ssh_from", cloud.ssh_from, toml_text);
  section.read("private_address", cloud.private_address, toml_bool);
  section.read("disk", cloud.disk, toml_size);
  section.read("max_machines", cloud.max_machines, toml_count);
  section.read("idle", cloud.idle, toml_duration);
  section.read("lifetime", cloud.lifetime, toml_duration);
  section.refuse_other_keys();
  section.require(cloud.lifetime.count() > 0, "a machine's lifetime must be more than 0");
}

std::unique_ptr<hosts::Pool> Ec2Backend::make_pool(const StoreFolder& store) const {
  return std::make_unique<Fleet>(*this, store);
}

std::unique_ptr<hosts::JobRunner> Ec2Backend::make_runner(const std::string& image) const {
  return std::make_unique<RentedRunner>(image);
}

void Ec2Backend::examine(const StoreFolder& /*store*/, const Examiner& examiner) const {
  examiner(name, [&] {
    const std::string region = aws_region(cloud.region);
    const Ec2 ec2(region);
    return fmt::format("the image is {}; flowrun has {} in {}", ec2.image(cloud).id,
                       counted(ec2.list().size(), "machine"), region);
  });
}

Backend::SshRoute Ec2Backend::route_to(const StoreFolder& store, const std::string& host,
                                       const std::string& /*machine*/) const {
  return {hosts::ssh_command(MachineFolder(store, host).reach(*this)), host, true};
}

}  // namespace flowrun::cloud

std::unique_ptr<flowrun::Backend> flowrun::make_ec2_backend() {
  return std::make_unique<cloud::Ec2Backend>();
}
