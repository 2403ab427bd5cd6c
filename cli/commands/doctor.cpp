#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/units.hpp>

#include "backends/config.hpp"
#include "commands/commands.hpp"
#include "console.hpp"
#include "execution/resources.hpp"
#include "store/catalog.hpp"

namespace flowrun::cli::commands {
namespace {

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
  examine("store", [&] { return examine_store(store.emplace(StoreFolder::locate(config.store))); });
  examine("local", [] { return describe_machine(machine_capacity({}), discover_gpus()); });
  for (const auto& [name, executor] : config.executors) {
    // A host is sent its programs from the store.
    if (store && !executor->is_built_in) executor->examine(*store, examine);
  }
  if (json) print_json(entries);
  return is_healthy ? 0 : 1;
}

}  // namespace flowrun::cli::commands
