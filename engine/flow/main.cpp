#include <cstdio>

#include <fmt/format.h>

#include <flowrun/flow.hpp>
#include <flowrun/support/process.hpp>

#include "flow/plan_builder.hpp"
#include "flow/server.hpp"
#include "flow/worker.hpp"

namespace flowrun {
namespace {

[[gnu::used, gnu::retain, gnu::section(FLOWRUN_FLOW_SECTION)]] const char flow_mark = 1;

[[noreturn]] void become_coordinator(std::span<char*> arguments) {
  Command command{.arguments = {find_coordinator(), "run", this_program()}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  replace_process(command);
}

}  // namespace

fs::path find_coordinator() {
  for (const fs::path& name : {fs::path(variable("FLOWRUN_PROGRAM").value_or("")),
                               this_program().parent_path() / "flowrun", fs::path("flowrun")}) {
    if (const auto found = find_program(name)) return *found;
  }
  throw UsageError(fmt::format("flowrun is not on PATH; run this program with `flowrun {}`",
                               this_program().native()));
}

int main(int argc, char** argv, const std::string& name,
         const std::function<void(Flow&)>& wire) try {
  const std::optional<std::string> role = variable(role_variable);
  if (!role) become_coordinator({argv + 1, argv + argc});
  change_environment({{role_variable, std::nullopt}});

  Socket socket = Socket::inherited(inherited_socket);
  const WiredFlow flow = wire_flow(name, wire);
  if (role != worker_role) socket.send(to_frame(Hello{}));
  if (role != server_role) return work(flow, socket);
  serve(flow, socket);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}: {}\n", name, error.what());
  return 2;
}

}  // namespace flowrun
