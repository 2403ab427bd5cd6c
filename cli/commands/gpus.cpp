#include "execution/gpus.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/units.hpp>

#include "commands/commands.hpp"
#include "console.hpp"

namespace flowrun::cli::commands {
namespace {

double share_of(const Claim& claim) { return static_cast<double>(claim.share) / Claim::whole; }

std::vector<Claim> holders_of(const Gpu& gpu, std::vector<Claim> claims) {
  std::erase_if(claims, [&](const Claim& claim) {
    return std::ranges::count(claim.granted, gpu.identity) == 0;
  });
  return claims;
}

Document gpu_json(const Gpu& gpu, const std::vector<Claim>& holders) {
  const bool is_known = gpu.memory > 0;
  Document json{{"gpu", gpu.token},
                {"uuid", is_known ? Document(gpu.identity) : Document()},
                {"model", is_known ? Document(gpu.model) : Document()},
                {"memory", is_known ? Document(gpu.memory) : Document()},
                {"memory_used", is_known ? Document(gpu.memory_used) : Document()},
                {"load_percent", gpu.load_percent ? Document(*gpu.load_percent) : Document()},
                {"holders", Document::array()}};
  for (const Claim& claim : holders) {
    json["holders"].push_back(
        {{"task", claim.holder}, {"process", claim.process}, {"share", share_of(claim)}});
  }
  return json;
}

std::vector<std::string> gpu_row(const Gpu& gpu, const std::vector<Claim>& holders) {
  std::vector<std::string> names(holders.size());
  std::ranges::transform(holders, names.begin(), [](const Claim& claim) {
    return claim.share == Claim::whole ? claim.holder
                                       : fmt::format("{} ({:.3g})", claim.holder, share_of(claim));
  });
  return {gpu.token, gpu.model,
          gpu.memory > 0 ? format_size(gpu.memory_used) + " of " + format_size(gpu.memory) : "",
          gpu.load_percent ? fmt::format("{}%", *gpu.load_percent) : "",
          names.empty() ? "nobody" : list_briefly(names, 8)};
}

}  // namespace

int gpus(Arguments arguments) {
  CommandLine line(
      "gpus [--json]",
      "Lists the GPUs that flowrun may use here, and the tasks that hold or await them.");
  bool json = false;
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);

  const std::vector<Claim> claims = read_claims(lease_folder());
  Table rows{{"GPU", "MODEL", "MEMORY", "LOAD", "HELD BY"}};
  Document entries = Document::array();
  for (const Gpu& gpu : discover_gpus()) {
    rows.push_back(gpu_row(gpu, holders_of(gpu, claims)));
    entries.push_back(gpu_json(gpu, holders_of(gpu, claims)));
  }
  if (json) {
    print_json(entries);
    return 0;
  }
  print(entries.empty() ? "No GPU found. FLOWRUN_GPUS or CUDA_VISIBLE_DEVICES may hide them, or "
                          "there is no NVIDIA driver.\n"
                        : format_table(rows));
  for (const Claim& claim : claims) {
    if (claim.granted.empty())
      print(fmt::format("{} waits for {:.3g} GPU\n", claim.holder,
                        share_of(claim) * static_cast<double>(claim.count)));
  }
  return 0;
}

}  // namespace flowrun::cli::commands
