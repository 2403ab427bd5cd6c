#include "cloud/containers.hpp"

#include <cmath>

#include <fmt/format.h>

#include <flowrun/artifacts/blob_name.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun::cloud {

Needs container_size(const Needs& needs, const CloudSettings& settings) {
  constexpr std::uint64_t overhead = 256_MiB;
  constexpr std::uint64_t enough_to_install = 1_GiB;
  const std::uint64_t memory =
      needs.memory == 0 ? settings.memory : std::max(needs.memory + overhead, enough_to_install);
  return {.cpus = needs.cpus > 0 ? needs.cpus : settings.cpus,
          .memory = (memory + 1_MiB - 1) / 1_MiB * 1_MiB,
          .gpus = std::ceil(needs.gpus),
          .gpu_memory = needs.gpu_memory};
}

Submission Submission::like(const Executor::Attempt& attempt, const CloudSettings& settings,
                            const hosts::Names& command) {
  Submission submission{
      .run = attempt.spec.facts.run,
      .step = attempt.spec.step,
      .command = command,
      .size = container_size(attempt.needs, settings),
      .timeout = std::chrono::milliseconds(attempt.launch.timeout_milliseconds),
      .time_to_stop = std::chrono::seconds(attempt.launch.grace_milliseconds / 1000 + 60)};
  for (const std::string& name : attempt.spec.facts.secrets) submission.secrets[name] = "***";
  return submission;
}

hosts::Names container_command(const ExecutorSettings& settings, const hosts::Program& agent,
                               const Bucket& bucket) {
  const BlobPlace& place = bucket.place_for_nodes();
  std::string copy = "aws s3 cp --only-show-errors";
  if (!place.endpoint.empty()) copy += " --endpoint-url " + shell_quoted(place.endpoint);
  if (!place.region.empty()) copy += " --region " + shell_quoted(place.region);
  const auto provide = [&](const hosts::Program& program, std::string_view variable) {
    const std::string object = place.address + "/" + blob_name(program.digest);
    return providing_script(
        program, variable, ":",
        fmt::format(R"({{ {} {} "$new" || exit; }})", copy, shell_quoted(object)));
  };
  return {"sh", "-c",
          hosts::entering_script(settings.setup, settings.folder) + provide(agent, "agent") +
              provide(bucket.program(), "s3") +
              fmt::format(R"(exec "$agent" node "$s3" {} {} {})", shell_quoted(place.address),
                          shell_quoted(place.endpoint), shell_quoted(place.region))};
}

std::string plain_name(std::string_view text, std::size_t longest) {
  std::string name;
  for (const char letter : lowercase(text)) {
    if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) {
      name += letter;
    } else if (!name.empty() && !name.ends_with('-')) {
      name += '-';
    }
  }
  name.resize(std::min(name.size(), longest));
  if (name.ends_with('-')) name.pop_back();
  return name;
}

}  // namespace flowrun::cloud
