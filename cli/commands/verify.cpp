#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "store/upkeep/verification.hpp"

namespace flowrun::cli::commands {

int verify(Arguments arguments) {
  CommandLine line("verify [--json]",
                   "Checks the catalog, and reads all that the store's runs need. If anything is "
                   "missing or damaged, it names the artifacts that are hit, and exits with 1.");
  bool json = false;
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);

  const StoreFolder store = StoreFolder::locate();
  if (!store.exists()) throw UsageError("there is no store at " + store.root().native());
  const upkeep::Verdict verdict = upkeep::verify_store(store);
  if (json) {
    Document damage = Document::array();
    for (const auto& [subject, cause] : verdict.damage)
      damage.push_back({{"subject", subject}, {"cause", cause}});
    print_json({{"runs", verdict.runs}, {"blobs", verdict.blobs}, {"damage", damage}});
  } else {
    for (const auto& [subject, cause] : verdict.damage)
      print(one_line(fmt::format("{}: {}", subject, cause)) + "\n");
    tell(fmt::format(
        "Checked {} and {}: {}\n", counted(verdict.runs, "run"), counted(verdict.blobs, "blob"),
        verdict.damage.empty() ? "all is sound" : counted(verdict.damage.size(), "fault")));
  }
  return verdict.damage.empty() ? 0 : 1;
}

}  // namespace flowrun::cli::commands
