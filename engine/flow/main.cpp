#include <cstdio>

#include <fmt/format.h>

#include <flowrun/flow.hpp>
#include <flowrun/support/process.hpp>

#include "flow/plan_builder.hpp"
#include "worker/server.hpp"
#include "worker/worker.hpp"

namespace flowrun {
namespace {

[[noreturn]] void become_coordinator(std::span<char*> arguments) {
  std::optional<fs::path> coordinator = find_program(this_program().parent_path() / "flowrun");
  if (!coordinator) coordinator = find_program("flowrun");
  if (!coordinator) {
    throw UsageError(
        fmt::format("this is a flow, and flowrun is not on PATH; run it with `flowrun {}`",
                    this_program().native()));
  }
  Command command{.arguments = {*coordinator, "run", this_program()}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  replace_process(command);
}

}  // namespace

int main(int argc, char** argv, const std::string& name,
         const std::function<void(Flow&)>& wire) try {
  const std::optional<std::string> role = variable(role_variable);
  if (!role) become_coordinator({argv + 1, argv + argc});
  change_environment({{role_variable, std::nullopt}});

  Socket socket = Socket::inherited(inherited_socket);
  const WiredFlow flow = wire_flow(name, wire);
  if (role == debugged_role) socket.send("");
  if (role != server_role) return work(flow, socket);
  serve(flow, socket);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}: {}\n", name, error.what());
  return 2;
}

}  // namespace flowrun
