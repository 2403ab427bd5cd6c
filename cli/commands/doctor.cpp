#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/units.hpp>

#include "catalog/catalog.hpp"
#include "cloud/ec2.hpp"
#include "commands/commands.hpp"
#include "console.hpp"
#include "executors/machine.hpp"
#include "executors/pools.hpp"

namespace flowrun::cli::commands {
namespace {

std::string describe_machine(const Capacity& capacity, const std::vector<Gpu>& gpus) {
  return fmt::format("{}, {}, {}", counted(static_cast<std::size_t>(capacity.cpus), "core"),
                     format_size(capacity.memory), counted(gpus.size(), "GPU"));
}

std::string examine_store(const StoreFolder& store) {
  store.create();
  Catalog(store.catalog()).runs("", 1);
  const BlobStore blobs(store.blobs());
  const TemporaryFolder scratch(store.scratch());
  BlobWriter writer(blobs, scratch.path());
  writer.write(fmt::format("flowrun doctor {}", unix_time()));
  blobs.fetch(writer.commit());
  return store.root();
}

std::string examine_host(const ExecutorSettings& settings, hosts::Pool& pool,
                         const std::string& host) {
  const std::unique_ptr<hosts::Host> there = pool.host(host);
  const auto connection = there->connect({}, [](const std::string& text) { tell(text + "\n"); });
  connection->call(hosts::Examine{});
  if (settings.type == ExecutorSettings::Type::slurm) return "Slurm would take a job";
  if (settings.runs_containers()) return "it would take a job, and its bucket can be used";
  return describe_machine(connection->facts().capacity, connection->facts().gpus);
}

/// It starts no machine.
std::string examine_ec2(const CloudSettings& settings) {
  const std::string region = cloud::aws_region(settings.region);
  const cloud::Ec2 ec2(region);
  return fmt::format("the image is {}; flowrun has {} in {}", ec2.image(settings).id,
                     counted(ec2.list().size(), "machine"), region);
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
  std::optional<StoreFolder> store;
  examine("store", [&] { return examine_store(store.emplace(StoreFolder::locate(config))); });
  examine("local", [] { return describe_machine(machine_capacity({}), discover_gpus()); });
  std::optional<Pools> pools;
  if (store) pools.emplace(config, *store);
  for (const auto& [name, settings] : config.executors) {
    if (settings.type == ExecutorSettings::Type::ec2 && !settings.is_built_in)
      examine(name, [&] { return examine_ec2(settings.cloud); });
    if (!pools) continue;  // A host is sent its programs from the store.
    for (const std::string& host : settings.hosts)
      examine(host.empty() ? name : fmt::format("{} ({})", name, host),
              [&] { return examine_host(settings, pools->of(name), host); });
  }
  if (json) print_json(entries);
  return is_healthy ? 0 : 1;
}

}  // namespace flowrun::cli::commands
