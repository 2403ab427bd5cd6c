#include "backends/ec2/ec2.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "model/records.hpp"

namespace flowrun::cloud {
namespace {

constexpr const char* machine_tag = "flowrun:machine";
constexpr const char* user_tag = "flowrun:user";
constexpr const char* ending_tag = "flowrun:ending";
constexpr const char* run_tag = "flowrun:run";

Document ec2_filter(const std::string& name, const Names& values) {
  return {{"Name", name}, {"Values", values}};
}

Document tags_for(const char* resource, const TextMap& tags) {
  Document specification{{"ResourceType", resource}};
  for (const auto& [key, value] : tags)
    specification["Tags"].push_back({{"Key", key}, {"Value", value}});
  return specification;
}

}  // namespace

Instance Instance::from(const Document& description) {
  TextMap tags;
  for (const Document& tag : list_at(description, "/Tags"))
    tags[text_at(tag, "/Key")] = text_at(tag, "/Value");
  return {.name = tags[machine_tag],
          .id = text_at(description, "/InstanceId"),
          .type = text_at(description, "/InstanceType"),
          .state = text_at(description, "/State/Name"),
          .state_reason = text_at(description, "/StateReason/Code"),
          .public_address = text_at(description, "/PublicIpAddress"),
          .private_address = text_at(description, "/PrivateIpAddress"),
          .is_spot = text_at(description, "/InstanceLifecycle") == "spot",
          .launched = text_at(description, "/LaunchTime"),
          .user = tags[user_tag],
          .run = tags[run_tag],
          .spot_request =
              tags[ending_tag] == "stop" ? text_at(description, "/SpotInstanceRequestId") : ""};
}

JobStatus Instance::fate() const {
  using enum JobStatus::Phase;
  if (was_reclaimed())
    return {dead, "lost its machine: AWS took the spot machine back", Failure::Kind::preempted};
  if (state_reason == "Client.InstanceInitiatedShutdown")
    return {dead, "lost its machine, which was left alone for its `lifetime` or `patience`"};
  return {dead, fmt::format("lost its machine ({})", state_reason.empty() ? state : state_reason)};
}

Document Ec2::ask(const std::string& operation, const Document& request) const {
  return aws(region_, "ec2", operation, request);
}

Ec2::Image Ec2::image(const Ec2Settings& settings) const {
  std::string id = settings.ami;
  if (id.empty())
    id = text_at(aws(region_, "ssm", "get-parameter", {{"Name", default_image_parameter}}),
                 "/Parameter/Value");
  const std::string device =
      text_at(ask("describe-images", {{"ImageIds", Names{id}}}), "/Images/0/RootDeviceName");
  if (device.empty()) throw Refusal("NoImage", fmt::format("{} has no image {}", region_, id));
  return {id, device};
}

std::string Ec2::security_group(const Ec2Settings& settings) const {
  const std::string name =
      "flowrun-ssh-" + Digest::of(settings.subnet + " " + settings.ssh_from).hex().substr(0, 12);
  Document question;
  question["Filters"].push_back(ec2_filter("group-name", {name}));
  const Document found = ask("describe-security-groups", question);
  std::string id = text_at(found, "/SecurityGroups/0/GroupId");
  const Document rules = list_at(found, "/SecurityGroups/0/IpPermissions");
  for (const Document& rule : rules) {
    if (text_at(rule, "/IpProtocol") != "tcp" || rule.value("FromPort", 0) != 22 ||
        rule.value("ToPort", 0) != 22)
      throw Refusal("OpenGroup",
                    fmt::format("the security group {} lets in more than SSH; delete it", name));
  }
  if (!rules.empty()) return id;

  try {
    if (id.empty()) {
      Document group{{"GroupName", name}, {"Description", "SSH to machines that flowrun starts"}};
      group["TagSpecifications"].push_back(tags_for("security-group", {{machine_tag, "all"}}));
      if (!settings.subnet.empty())
        group["VpcId"] = text_at(ask("describe-subnets", {{"SubnetIds", Names{settings.subnet}}}),
                                 "/Subnets/0/VpcId");
      id = text_at(ask("create-security-group", group), "/GroupId");
    }
    Document rule{{"IpProtocol", "tcp"}, {"FromPort", 22}, {"ToPort", 22}};
    rule["IpRanges"].emplace_back()["CidrIp"] = settings.ssh_from;
    ask("authorize-security-group-ingress",
        {{"GroupId", id}, {"IpPermissions", Document::array({rule})}});
  } catch (const Refusal& refusal) {
    // Another machine's launch was first, or EC2 does not know yet what it has just made.
    if (refusal.code().ends_with(".Duplicate") || refusal.code() == "InvalidGroup.NotFound")
      throw hosts::Disconnected(refusal.what());
    throw;
  }
  return id;
}

Document Ec2::launch_request(const Ec2Settings& settings, const MachineOrder& order,
                             const Image& image, const std::string& security_group) {
  const char* ending = delivers(settings) ? "terminate" : "stop";
  Document request{{"ClientToken", order.name},
                   {"ImageId", image.id},
                   {"InstanceType", order.type},
                   {"MinCount", 1},
                   {"MaxCount", 1},
                   {"InstanceInitiatedShutdownBehavior", ending},
                   {"MetadataOptions", {{"HttpTokens", "required"}}},
                   {"UserData", order.user_data}};
  Document& network = request["NetworkInterfaces"].emplace_back() = {
      {"DeviceIndex", 0},
      {"Groups", Names{security_group}},
      {"AssociatePublicIpAddress", !settings.private_address}};
  if (!settings.subnet.empty()) network["SubnetId"] = settings.subnet;
  const Document disk{{"VolumeSize", (settings.disk + 1_GiB - 1) / 1_GiB},
                      {"VolumeType", "gp3"},
                      {"DeleteOnTermination", true}};
  request["BlockDeviceMappings"].push_back({{"DeviceName", image.root_device}, {"Ebs", disk}});
  request["TagSpecifications"].push_back(
      tags_for("instance", {{"Name", order.name},
                            {machine_tag, order.name},
                            {user_tag, Owner::this_process().user},
                            {ending_tag, ending},
                            {run_tag, order.run}}));
  if (const std::string& profile = settings.instance_profile; !profile.empty())
    request["IamInstanceProfile"][profile.starts_with("arn:") ? "Arn" : "Name"] = profile;
  if (settings.spot) {  // Only the machine of a persistent request can stop.
    request["InstanceMarketOptions"] = {
        {"MarketType", "spot"},
        {"SpotOptions",
         {{"SpotInstanceType", delivers(settings) ? "one-time" : "persistent"},
          {"InstanceInterruptionBehavior", ending}}}};
  }
  return request;
}

Instance Ec2::launch(const Ec2Settings& settings, const MachineOrder& order) const {
  const Image chosen = image(settings);
  const Document request = launch_request(settings, order, chosen, security_group(settings));
  return Instance::from(ask("run-instances", request).at("Instances").at(0));
}

std::vector<Instance> Ec2::describe(const Document& filters) const {
  std::vector<Instance> instances;
  for (const Document& reservation :
       list_at(ask("describe-instances", {{"Filters", filters}}), "/Reservations"))
    std::ranges::transform(list_at(reservation, "/Instances"), std::back_inserter(instances),
                           Instance::from);
  return instances;
}

std::optional<Instance> Ec2::find(const std::string& name) const {
  const std::vector<Instance> found =
      describe(Document::array({ec2_filter(fmt::format("tag:{}", machine_tag), {name})}));
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

std::vector<Instance> Ec2::list() const {
  return describe(Document::array(
      {ec2_filter("tag-key", {machine_tag}),
       ec2_filter("instance-state-name", {"pending", "running", "stopping", "stopped"})}));
}

void Ec2::start(const Instance& stopped) const {
  ask("start-instances", {{"InstanceIds", Names{stopped.id}}});
}

void Ec2::terminate(const Instance& instance) const {
  // First, since a persistent request would start another machine in its place.
  if (!instance.spot_request.empty())
    ask("cancel-spot-instance-requests",
        {{"SpotInstanceRequestIds", Names{instance.spot_request}}});
  ask("terminate-instances", {{"InstanceIds", Names{instance.id}}});
}

}  // namespace flowrun::cloud
