#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "runtime/flow_source.hpp"

namespace flowrun::cli::commands {

int flows(Arguments arguments) {
  CommandLine line("flows [--json]", "Lists the flows that can be run by name.");
  bool json = false;
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);

  Table rows{{"FLOW", "WHAT IT DOES"}};
  Document entries = Document::array();
  for (const auto& [name, summary] : shipped_flows()) {
    rows.push_back({name, summary});
    entries.push_back({{"flow", name}, {"summary", summary}});
  }
  json ? print_json(entries) : print(format_table(rows));
  return 0;
}

}  // namespace flowrun::cli::commands
