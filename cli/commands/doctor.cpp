#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/units.hpp>

#include "catalog/catalog.hpp"
#include "commands/commands.hpp"
#include "console.hpp"
#include "executors/machine.hpp"
#include "remote/remote_executor.hpp"

namespace flowrun::cli::commands {
namespace {

std::string describe_machine(const Capacity& capacity, const std::vector<Gpu>& gpus) {
  return fmt::format("{}, {}, {}", counted(static_cast<std::size_t>(capacity.cpus), "core"),
                     format_size(capacity.memory), counted(gpus.size(), "GPU"));
}

std::string examine_store() {
  const StoreFolder store = StoreFolder::locate();
  store.create();
  Catalog(store.catalog()).runs("", 1);
  const BlobStore blobs(store.blobs());
  const TemporaryFolder scratch(store.scratch());
  BlobWriter writer(blobs, scratch.path());
  writer.write(fmt::format("flowrun doctor {}", unix_time()));
  blobs.fetch(writer.commit());
  return store.root();
}

std::string examine_host(const ExecutorSettings& settings, const std::string& host) {
  hosts::Connection connection(settings, host, hosts::Program::at(hosts::agent_program()), {},
                               [] { tell("installing flowrun there (only needed once)\n"); });
  connection.call(hosts::Examine{});
  if (settings.type == ExecutorSettings::Type::slurm) return "Slurm would take a job";
  return describe_machine(connection.facts().capacity, connection.facts().gpus);
}

}  // namespace

int doctor(Arguments arguments) {
  CommandLine line("doctor [--json]",
                   "Checks the store and each executor of flowrun.toml, and says what is wrong.");
  bool json = false;
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);

  const Config config = Config::load();
  Document entries = Document::array();
  bool is_healthy = true;
  const auto examine = [&](const std::string& subject, const std::function<std::string()>& check) {
    bool ok = true;
    std::string finding;
    try {
      finding = check();
    } catch (const std::exception& error) {
      is_healthy = ok = false;
      finding = error.what();
    }
    entries.push_back({{"subject", subject}, {"ok", ok}, {"finding", finding}});
    if (!json) print(fmt::format("{:<7} {}: {}\n", ok ? "ok" : "PROBLEM", subject, finding));
  };
  examine("settings",
          [&] { return config.file.empty() ? "no flowrun.toml" : config.file.native(); });
  examine("store", examine_store);
  examine("local", [] { return describe_machine(machine_capacity({}), discover_gpus()); });
  for (const auto& [name, settings] : config.executors) {
    for (const std::string& host : settings.hosts)
      examine(host.empty() ? name : fmt::format("{} ({})", name, host),
              [&] { return examine_host(settings, host); });
  }
  if (json) print_json(entries);
  return is_healthy ? 0 : 1;
}

}  // namespace flowrun::cli::commands
