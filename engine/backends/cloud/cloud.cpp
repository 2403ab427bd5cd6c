#include "backends/cloud/cloud.hpp"

#include <unistd.h>

#include <cmath>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "store/section.hpp"

namespace flowrun::cloud {
namespace {

bool mentions_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

std::string code_in(std::string_view complaint) {
  for (const std::string_view lead : {"An error occurred (", "Error from server ("}) {
    const std::size_t at = complaint.find(lead);
    if (at == std::string_view::npos) continue;
    complaint.remove_prefix(at + lead.size());
    return std::string(complaint.substr(0, complaint.find(')')));
  }
  if (mentions_any(complaint, {"Unable to locate credentials"})) return "NoCredentials";
  return mentions_any(complaint, {"is invalid", "Parameter validation failed"}) ? "Invalid" : "";
}

/// EC2's on-demand prices for Linux in us-east-1, as of June 2025. A GPU's memory is rounded down
/// from what its driver reports.
std::vector<MachineType> listed_types() {
  return {{"m6i.large", 2, 8_GiB, 0, 0, 0.096},
          {"m6i.xlarge", 4, 16_GiB, 0, 0, 0.192},
          {"m6i.2xlarge", 8, 32_GiB, 0, 0, 0.384},
          {"m6i.4xlarge", 16, 64_GiB, 0, 0, 0.768},
          {"m6i.8xlarge", 32, 128_GiB, 0, 0, 1.536},
          {"m6i.16xlarge", 64, 256_GiB, 0, 0, 3.072},
          {"r6i.4xlarge", 16, 128_GiB, 0, 0, 1.008},
          {"r6i.16xlarge", 64, 512_GiB, 0, 0, 4.032},
          {"g4dn.xlarge", 4, 16_GiB, 1, 15_GiB, 0.526},
          {"g4dn.2xlarge", 8, 32_GiB, 1, 15_GiB, 0.752},
          {"g4dn.4xlarge", 16, 64_GiB, 1, 15_GiB, 1.204},
          {"g4dn.8xlarge", 32, 128_GiB, 1, 15_GiB, 2.176},
          {"g4dn.12xlarge", 48, 192_GiB, 4, 15_GiB, 3.912},
          {"g5.xlarge", 4, 16_GiB, 1, 22_GiB, 1.006},
          {"g5.2xlarge", 8, 32_GiB, 1, 22_GiB, 1.212},
          {"g5.4xlarge", 16, 64_GiB, 1, 22_GiB, 1.624},
          {"g5.8xlarge", 32, 128_GiB, 1, 22_GiB, 2.448},
          {"g5.12xlarge", 48, 192_GiB, 4, 22_GiB, 5.672},
          {"g5.48xlarge", 192, 768_GiB, 8, 22_GiB, 16.288},
          {"g6.xlarge", 4, 16_GiB, 1, 22_GiB, 0.8048},
          {"g6.2xlarge", 8, 32_GiB, 1, 22_GiB, 0.9776},
          {"g6.12xlarge", 48, 192_GiB, 4, 22_GiB, 4.6016},
          {"g6e.xlarge", 4, 32_GiB, 1, 44_GiB, 1.861},
          {"g6e.12xlarge", 48, 384_GiB, 4, 44_GiB, 10.4926},
          {"p4d.24xlarge", 96, 1152_GiB, 8, 40_GiB, 21.9576},
          {"p5.48xlarge", 192, 2048_GiB, 8, 79_GiB, 55.04}};
}

bool type_fits(const MachineType& type, const Needs& needs) {
  return needs.cpus <= type.cpus && needs.memory <= usable_memory(type) &&
         needs.gpus <= type.gpus &&
         (needs.gpus == 0 || type.gpu_memory == 0 || needs.gpu_memory <= type.gpu_memory);
}

std::string describe_size(const Needs& size) {
  std::string text = counted(static_cast<std::size_t>(std::max(size.cpus, 1)), "core");
  if (size.memory > 0) text += ", " + format_size(size.memory);
  text += ", " + counted(static_cast<std::size_t>(std::ceil(size.gpus)), "GPU");
  return size.gpu_memory > 0 ? text + " with " + format_size(size.gpu_memory) : text;
}

}  // namespace

void CloudSettings::read(Section& section) {
  section.read("bucket", bucket.blobs, [](const toml::node& node) {
    std::string address = toml_text(node);
    if (!address.starts_with("s3://")) throw UsageError("expected s3://BUCKET/PREFIX");
    return address;
  });
  section.read("node_endpoint", node_endpoint, toml_text);
  section.read("image", image, toml_text);
  section.read("vm_type", vm_type, toml_text);
  section.read("spot", spot, toml_bool);
}

Document run_tool(const Names& arguments, const Document& input, EnvironmentChanges environment) {
  const std::string& program = arguments.at(0);
  if (!find_program(program))
    throw Refusal("NotInstalled", fmt::format("there is no `{}` program on PATH", program));
  const MemoryFile request(input.dump());
  const MemoryFile complaints;
  const auto [status, output] = run_and_capture(
      {.arguments = arguments,
       .environment = std::move(environment),
       .descriptors = {{STDIN_FILENO, request.descriptor.get()},
                       {STDERR_FILENO, complaints.descriptor.get()}},
       .own_session = true});  // Ctrl-C must not lose the answer to what was started.
  if (status.ok()) return Document::parse(output, nullptr, false);
  const std::string complaint = read_file(complaints.path());
  throw_complaint(program, trim(complaint).empty() ? status.describe() : complaint);
}

void throw_complaint(const std::string& program, std::string_view complaint) {
  const std::string code = code_in(complaint);
  const std::string message =
      fmt::format("{}{}", trim(complaint).starts_with(program + ":") ? "" : program + ": ",
                  one_line(trim(complaint), 600));
  const bool may_pass =
      code.empty() || code.starts_with('5') ||
      mentions_any(code, {"Throttl", "TooManyRequests", "RequestLimitExceeded", "Unavailable",
                          "Internal", "ServerException", "Timeout", "Expired"});
  if (may_pass) throw hosts::Disconnected(message);
  throw Refusal(code, message);
}

Document aws(const std::string& region, const std::string& service, const std::string& operation,
             const Document& request) {
  Names words{"aws", service, operation, "--output=json", "--cli-input-json", "file:///dev/stdin"};
  if (!region.empty()) words.push_back("--region=" + region);
  return run_tool(words, request,
                  {{"AWS_PAGER", ""},
                   {"AWS_CLI_AUTO_PROMPT", "off"},
                   {"AWS_CLI_FILE_ENCODING", "UTF-8"},
                   {"AWS_CLI_OUTPUT_ENCODING", "UTF-8"}});
}

std::string configured_aws_region() {
  for (const char* name : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
    if (const auto region = nonempty_variable(name)) return *region;
  }
  if (!find_program("aws")) return "";
  const Captured configured = run_and_capture({.arguments = {"aws", "configure", "get", "region"}});
  return configured.status.ok() ? std::string(trim(configured.output)) : "";
}

std::string aws_region(const std::string& given) {
  std::string region = given.empty() ? configured_aws_region() : given;
  if (region.empty())
    throw UsageError("no AWS region is set; give --region, or run `aws configure`");
  return region;
}

std::string text_at(const Document& document, const std::string& pointer) {
  const Document::json_pointer path(pointer);
  return document.contains(path) && document[path].is_string() ? document[path].get<std::string>()
                                                               : "";
}

Document list_at(const Document& document, const std::string& pointer) {
  const Document::json_pointer path(pointer);
  return document.contains(path) && document[path].is_array() ? document[path] : Document::array();
}

PriceList::PriceList(const CloudSettings& settings) : settings_(&settings), types_(listed_types()) {
  for (const MachineType& given : settings.prices) {
    const auto listed = std::ranges::find(types_, given.name, &MachineType::name);
    if (listed == types_.end()) {
      types_.push_back(given);
      continue;
    }
    const std::optional<double> price = given.hourly ? given.hourly : listed->hourly;
    if (given.cpus > 0) *listed = given;
    listed->hourly = price;
    listed->spot_hourly = given.spot_hourly;
  }
}

MachineType PriceList::named(const std::string& name) const {
  const auto found = std::ranges::find(types_, name, &MachineType::name);
  return found == types_.end() ? MachineType{name} : *found;
}

std::optional<double> PriceList::hourly(const MachineType& type) const {
  return settings_->spot && type.spot_hourly ? type.spot_hourly : type.hourly;
}

Charge PriceList::share(const MachineType& type, const Needs& needs) const {
  Charge charge{.machine_type = type.name, .hourly = hourly(type)};
  if (charge.hourly) *charge.hourly *= share_of(type, needs);
  return charge;
}

MachineType PriceList::type_for(const Needs& needs) const {
  if (!settings_->vm_type.empty()) {
    MachineType type = named(settings_->vm_type);
    if (type.cpus == 0 || type_fits(type, needs)) return type;
    throw UsageError(fmt::format(
        "asks for {}, but {} gives {}", describe_size(needs), type.name,
        describe_size({type.cpus, usable_memory(type), 1.0 * type.gpus, type.gpu_memory})));
  }
  const MachineType* best = nullptr;
  for (const MachineType& type : types_) {
    if (type.cpus > 0 && hourly(type) && type_fits(type, needs) &&
        (!best || hourly(type) < hourly(*best)))
      best = &type;
  }
  if (best) return *best;
  throw UsageError(
      fmt::format("asks for {}, which no known machine type has; name one with --vm-type",
                  describe_size(needs)));
}

double share_of(const MachineType& type, const Needs& needs) {
  if (type.cpus == 0 || needs.cpus == all_cpus) return 1;
  return std::min(1.0,
                  std::max({1.0 * std::max(needs.cpus, 1) / type.cpus,
                            static_cast<double>(needs.memory) / static_cast<double>(type.memory),
                            type.gpus > 0 ? needs.gpus / type.gpus : 0}));
}

}  // namespace flowrun::cloud
