#include "executors/flow_program.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "run/diagnostics.hpp"

namespace flowrun {

EnvironmentChanges resource_variables(int threads, const std::vector<std::string>& gpus) {
  EnvironmentChanges variables{{"CUDA_VISIBLE_DEVICES", fmt::to_string(fmt::join(gpus, ","))}};
  if (!gpus.empty()) variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  for (const char* name : thread_variables) variables[name] = std::to_string(threads);
  return variables;
}

void FlowProgram::check(const fs::path& executable) {
  const MappedFile file(executable);
  const auto holds = [&](std::string_view text) {
    return file.bytes().find(text) != std::string_view::npos;
  };
  const std::string name = role_variable;
  if (holds(name + '\0')) return;
  if (holds(name.substr(0, name.rfind('_') + 1))) {
    throw UsageError(fmt::format(
        "{} was built for another version of flowrun; build the flow again with this one. "
        "`resume` looks for it where the run found it, and with `--reuse all` keeps what has "
        "finished",
        executable.native()));
  }
  throw UsageError(fmt::format(
      "{} is not a flow; to run any program, use `flowrun exec -- COMMAND`", executable.native()));
}

FlowProgram::FlowProgram(fs::path executable)
    : executable_(std::move(executable)), printed_(::memfd_create("flow output", MFD_CLOEXEC)) {
  if (!printed_) throw_system_error("create a file in memory");
  start();
}

void FlowProgram::start() {
  auto [ours, theirs] = Socket::pair();
  Command command{.arguments = {executable_},
                  .environment = resource_variables(1, {}),
                  .descriptors = {{STDOUT_FILENO, printed_.get()},
                                  {STDERR_FILENO, printed_.get()},
                                  {inherited_socket, theirs.get()}},
                  .own_session = true};
  command.environment[role_variable] = server_role;
  process_.emplace(command);
  diagnose(fmt::format("started the fork server {} from {}", process_->id(), executable_.native()));
  theirs.close();
  socket_ = std::move(ours);
  plan_ = plan_from_text(receive());
}

std::string FlowProgram::receive() {
  if (auto frame = socket_.receive()) return *std::move(frame);
  const std::string ending = process_->wait().describe();
  const std::string printed = read_file(fmt::format("/proc/self/fd/{}", printed_.get()));
  throw Error(fmt::format("the flow's executable {} outside any step{}{}", ending,
                          printed.empty() ? "" : ":\n", trim(printed)));
}

std::string FlowProgram::parse_parameter(const std::string& name, const std::string& cbor) {
  socket_.send(to_frame(ServerRequest(ParseParameter{name, cbor})));
  auto parsed = from_frame<ParsedParameter>(receive());
  if (!parsed.cbor) throw UsageError(parsed.error);
  return *std::move(parsed.cbor);
}

ProgramCode FlowProgram::describe_code() {
  socket_.send(to_frame(ServerRequest(DescribeCode{})));
  return from_frame<ProgramCode>(receive());
}

Socket FlowProgram::start_supervisor() {
  auto [ours, theirs] = Socket::pair();
  const std::string request = to_frame(ServerRequest(StartSupervisor{}));
  if (!socket_.send(request, std::array{theirs.get()})) {
    start();
    socket_.send(request, std::array{theirs.get()});
  }
  return std::move(ours);
}

}  // namespace flowrun
