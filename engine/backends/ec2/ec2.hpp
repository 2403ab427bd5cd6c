#pragma once

#include "backends/backend.hpp"
#include "backends/cloud/cloud.hpp"

namespace flowrun::cloud {

/// docs/cloud.md explains each setting.
struct Ec2Settings : CloudSettings {
  std::string ami{};
  std::string subnet{};
  std::string instance_profile{};
  std::string ssh_from = "0.0.0.0/0";
  bool private_address = false;
  std::uint64_t disk = 150_GiB;
  int max_machines = 4;
  std::chrono::milliseconds idle = std::chrono::minutes(1);
  std::chrono::milliseconds lifetime = std::chrono::hours(24);
};

class Ec2Backend final : public Backend {
 public:
  Ec2Backend() { is_paid_for = true; }

  void read(Section& section) override;
  CloudSettings* cloud_settings() override { return &cloud; }
  std::unique_ptr<hosts::Pool> make_pool(const StoreFolder& store) const override;
  std::unique_ptr<hosts::JobRunner> make_runner(const std::string& image) const override;
  /// Starts no machine.
  void examine(const StoreFolder& store, const Examiner& examiner) const override;
  SshRoute route_to(const StoreFolder& store, const std::string& host,
                    const std::string& machine) const override;

  Ec2Settings cloud;
};

/// A machine that flowrun started, as EC2 describes it.
struct Instance {
  /// flowrun's name for the machine.
  std::string name{};
  std::string id{};
  std::string type{};
  std::string state{};
  std::string state_reason{};
  std::string public_address{};
  std::string private_address{};
  bool is_spot = false;
  /// ISO 8601.
  std::string launched{};
  std::string user{};
  std::string run{};
  /// The id of the machine's spot request, only if the request is persistent.
  std::string spot_request{};

  static Instance from(const Document& description);
  bool is_alive() const { return state == "pending" || state == "running"; }
  /// A stopped machine still has its disk.
  bool is_stopped() const { return state == "stopping" || state == "stopped"; }
  bool was_reclaimed() const { return state_reason.starts_with("Server.SpotInstance"); }
  /// What has become of the machine's jobs, once the machine is not alive.
  JobStatus fate() const;
};

/// All that differs between the machines of an executor.
struct MachineOrder {
  std::string name{};
  std::string type{};
  std::string run{};
  std::string user_data{};
};

/// Whether a machine that is left alone leaves its results in a bucket, and is terminated.
/// Otherwise it stops, and keeps them on its disk.
inline bool delivers(const Ec2Settings& settings) {
  return !settings.bucket.blobs.empty() && !settings.instance_profile.empty();
}

/// EC2 in one region. It sees only instances that carry flowrun's tag.
class Ec2 {
 public:
  explicit Ec2(std::string region) : region_(std::move(region)) {}

  struct Image {
    std::string id;
    std::string root_device;
  };
  Image image(const Ec2Settings& settings) const;

  /// The request to RunInstances. It starts one machine however often it is made.
  static Document launch_request(const Ec2Settings& settings, const MachineOrder& order,
                                 const Image& image, const std::string& security_group);
  Instance launch(const Ec2Settings& settings, const MachineOrder& order) const;
  /// Finds no machine shortly after its launch, nor from about an hour after its end.
  std::optional<Instance> find(const std::string& name) const;
  /// Lists the instances that are not terminated.
  std::vector<Instance> list() const;
  void start(const Instance& stopped) const;
  void terminate(const Instance& instance) const;

 private:
  /// Finds or makes a group that lets in only SSH. The group is kept for later machines.
  std::string security_group(const Ec2Settings& settings) const;
  std::vector<Instance> describe(const Document& filters) const;
  Document ask(const std::string& operation, const Document& request) const;

  std::string region_;
};

/// Where AWS publishes the id of its newest image with NVIDIA's drivers and Docker.
inline constexpr const char* default_image_parameter =
    "/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id";

}  // namespace flowrun::cloud
