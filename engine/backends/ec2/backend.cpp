#include "backends/backend.hpp"

#include <unistd.h>

#include <fmt/format.h>

#include <flowrun/support/text.hpp>

#include "backends/ec2/fleet.hpp"
#include "backends/hosts/ssh_connection.hpp"
#include "execution/gpu_discovery.hpp"
#include "execution/gpu_leases.hpp"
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
