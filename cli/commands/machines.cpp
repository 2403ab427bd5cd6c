#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "backends/cloud/cloud.hpp"
#include "backends/config.hpp"
#include "backends/ec2/machine_folder.hpp"
#include "commands/commands.hpp"
#include "console.hpp"
#include "model/records.hpp"
#include "store/catalog.hpp"

namespace flowrun::cli::commands {
namespace {

using MachinesByRegion = std::map<std::string, std::vector<cloud::Instance>>;

/// Those of the executors, and of the machines that this store has started.
std::set<std::string> regions_in_use(const Config& config) {
  const StoreFolder store = StoreFolder::locate(config.store);
  std::set<std::string> regions;
  for (const std::string& name : cloud::MachineFolder::names(store))
    regions.insert(cloud::MachineFolder(store, name).record().region);
  std::optional<UsageError> lack;
  for (const auto& executor : std::views::values(config.executors)) {
    try {
      if (const auto* ec2 = dynamic_cast<const cloud::Ec2Backend*>(executor.get()))
        regions.insert(cloud::aws_region(ec2->cloud.region));
    } catch (const UsageError& error) {
      lack = error;
    }
  }
  if (regions.empty()) throw lack.value_or(UsageError("give --region"));
  return regions;
}

void print_machines(const MachinesByRegion& machines, const Config& config, bool json) {
  cloud::CloudSettings settings{.prices = config.prices};
  Table rows{{"NAME", "REGION", "TYPE", "STATE", "LAUNCHED", "AN HOUR", "USER", "RUN"}};
  Document entries = Document::array();
  for (const auto& [region, instances] : machines) {
    for (const cloud::Instance& each : instances) {
      settings.spot = each.is_spot;
      const cloud::PriceList prices(settings);
      const std::optional<double> price = prices.hourly(prices.named(each.type));
      rows.push_back({each.name, region, each.type + (each.is_spot ? " (spot)" : ""), each.state,
                      each.launched, price ? format_dollars(*price) : "", each.user, each.run});
      entries.push_back({{"name", each.name},
                         {"id", each.id},
                         {"region", region},
                         {"type", each.type},
                         {"spot", each.is_spot},
                         {"state", each.state},
                         {"launched", each.launched},
                         {"dollars_an_hour", price ? Document(*price) : Document()},
                         {"user", each.user},
                         {"run", each.run}});
    }
  }
  if (json) {
    print_json(entries);
  } else if (entries.empty()) {
    tell(
        fmt::format("flowrun has no machine in {}\n", fmt::join(std::views::keys(machines), ", ")));
  } else {
    print(format_table(rows));
  }
}

/// No names means all of this user's.
void stop_machines(MachinesByRegion machines, const std::vector<std::string>& names) {
  const std::string user = Owner::this_process().user;
  std::set<std::string> unknown(names.begin(), names.end());
  for (std::vector<cloud::Instance>& instances : std::views::values(machines)) {
    std::erase_if(instances, [&](const cloud::Instance& each) {
      return names.empty() ? each.user != user
                           : unknown.erase(each.name) + unknown.erase(each.id) == 0;
    });
  }
  if (!unknown.empty())
    throw UsageError(
        fmt::format("flowrun has no machine '{}'; none was stopped", *unknown.begin()));
  for (const auto& [region, instances] : machines) {
    for (const cloud::Instance& each : instances) {
      cloud::Ec2(region).terminate(each);
      tell(fmt::format("Terminated {}\n", each.name));
    }
  }
}

}  // namespace

int machines(Arguments arguments) {
  CommandLine line("machines [list] [OPTION]...\nmachines stop NAME...|--all [OPTION]...",
                   "Lists or terminates the EC2 machines that flowrun started. It sees no others.");
  std::string action = "list";
  std::vector<std::string> names;
  std::vector<std::string> regions;
  bool all = false;
  bool json = false;
  line.positional("list|stop", action, "What to do (default: list)", false);
  line.rest("NAME", names, "A machine's name or instance id");
  line.option("--region", "REGION", into(regions),
              "Where to look (default: those of the executors and of this store's machines)");
  line.flag("--all", all, "Stop all that were started under your user name");
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);
  if (action != "list" && action != "stop")
    throw UsageError(
        fmt::format("there is no action '{}'{}", action, suggest(action, {"list", "stop"})));
  if (action == "stop" && all != names.empty())
    throw UsageError("give the machines' names, or --all");
  if (action == "list" && (all || !names.empty()))
    throw UsageError("names and --all are for `machines stop`");

  const Config config = Config::load();
  MachinesByRegion found;
  for (const std::string& region :
       regions.empty() ? regions_in_use(config) : std::set(regions.begin(), regions.end()))
    found[region] = cloud::Ec2(region).list();
  action == "stop" ? stop_machines(found, names) : print_machines(found, config, json);
  return 0;
}

}  // namespace flowrun::cli::commands
