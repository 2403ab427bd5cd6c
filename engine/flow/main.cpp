#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <iostream>

#include <fmt/format.h>

#include <flowrun/flow.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/process.hpp>

#include "flow/backtrace.hpp"
#include "flow/plan_builder.hpp"
#include "flow/worker.hpp"

namespace flowrun {
namespace {

[[gnu::used, gnu::retain, gnu::section(FLOWRUN_FLOW_SECTION)]] const char flow_mark = 1;

[[noreturn]] void become_coordinator(std::span<char*> arguments) {
  Command command{.arguments = {find_coordinator(), "run", this_program()}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  replace_process(command);
}

ParsedParameter parse(const WiredFlow& flow, const ParseParameter& request) try {
  return {.cbor = flow.parsers.at(request.name)(request.cbor)};
} catch (const std::exception& error) {
  return {.error = error.what()};
}

/// Gives each descriptor its number, and has it survive an exec.
void renumber(std::vector<Descriptor> descriptors, std::initializer_list<int> numbers) {
  for (Descriptor& each : descriptors) each = Descriptor(::fcntl(each.get(), F_DUPFD, 16));
  for (std::size_t i = 0; const int number : numbers) ::dup2(descriptors.at(i++).get(), number);
}

[[noreturn]] void become_worker(const WiredFlow& flow, const Launch& launch,
                                std::vector<Descriptor> descriptors) try {
  signal_when_parent_dies(SIGKILL);
  ::setpgid(0, 0);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  if (!launch.keep_standard_input) ::dup2(open_file("/dev/null", O_RDONLY).get(), STDIN_FILENO);
  renumber(std::exchange(descriptors, {}), {inherited_socket, STDOUT_FILENO, STDERR_FILENO});
  change_environment(launch.environment);
  if (launch.fresh_process)
    replace_process({.arguments = launch.command, .environment = {{role_variable, worker_role}}});
  Socket channel = Socket::inherited(inherited_socket);
  flow.after_fork(launch.environment);
  ::_exit(work(flow, channel));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  ::_exit(1);
}

/// Collects the worker and all that it leaves behind, and keeps the supervisor informed.
/// If the supervisor is killed, that interrupts the wait, and all of them are killed too.
void reap(WorkerState worker, const Socket& supervisor, int parent) {
  for (bool is_news = true; !worker.is_all_over;) {
    int status = 0;
    rusage usage{};
    const int id = ::wait4(-1, &status, is_news ? WNOHANG : 0, &usage);
    worker.peak_memory =
        std::max(worker.peak_memory, static_cast<std::uint64_t>(usage.ru_maxrss) * 1024);
    worker.is_all_over = id < 0 && errno == ECHILD;
    if (id == worker.process) worker.status = status;
    if (id <= 0) supervisor.send(to_frame(worker));
    const bool is_abandoned = ::getppid() != parent;
    for (const int each : is_abandoned ? descendants(::getpid()) : std::vector<int>())
      ::kill(each, SIGKILL);
    is_news = id > 0 && (is_news || id == worker.process);
  }
}

/// Forks a worker for each launch. It decides nothing: limits and signals are the supervisor's.
[[noreturn]] void become_forker(const WiredFlow& flow, Socket supervisor, bool may_fork) {
  struct sigaction interrupting{};
  struct sigaction usual{};
  interrupting.sa_handler = [](int) {};
  ::sigaction(SIGUSR2, &interrupting, &usual);
  signal_when_parent_dies(SIGUSR2);
  adopt_orphans();
  block_stop_signals();
  const int parent = ::getppid();
  change_environment({{forker_variable, std::to_string(::getpid())}});
  while (const auto frame = supervisor.receive()) {
    auto launch = from_frame<Launch>(*frame);
    launch.fresh_process |= !may_fork;
    const int worker = ::fork();
    if (worker < 0) break;
    if (worker == 0) {
      supervisor.close();
      ::sigaction(SIGUSR2, &usual, nullptr);
      become_worker(flow, launch, supervisor.take_descriptors());
    }
    supervisor.take_descriptors();
    reap({worker}, supervisor, parent);
  }
  ::_exit(0);
}

/// If anything fails, the control connection closes, which flowrun sees as a lost attempt.
void start_supervisor(const WiredFlow& flow, Socket& coordinator) {
  std::vector<Descriptor> given = coordinator.take_descriptors();
  const bool may_fork = has_one_thread();
  std::cout.flush();
  std::fflush(nullptr);
  ::malloc_trim(0);  // Each task is forked from this memory, at a cost for every page.
  if (::fork() != 0) return;
  coordinator.close();
  std::signal(SIGCHLD, SIG_DFL);
  auto [ours, theirs] = Socket::pair();
  const int forker = ::fork();
  if (forker == 0) {
    given.clear();
    ours.close();
    become_forker(flow, std::move(theirs), may_fork);
  }
  const int agent = ::fcntl(given.at(1).get(), F_DUPFD_CLOEXEC, 16);
  given[1] = Descriptor(::dup(ours.get()));
  renumber(std::exchange(given, {}), {inherited_socket, forker_socket});
  const std::string number = std::to_string(forker);
  const std::array<const char*, 4> words{"flowrun-agent", "supervise", number.c_str(), nullptr};
  if (forker > 0) ::fexecve(agent, const_cast<char* const*>(words.data()), environ);
  ::_exit(1);
}

/// Hands over the plan, then checks parameters and forks attempts until the coordinator hangs up.
/// It runs no step itself, so every attempt starts from the same clean process.
void serve(const WiredFlow& flow, Socket& coordinator) {
  name_this_process(flow.plan.flow);
  std::signal(SIGCHLD, SIG_IGN);  // Supervisors report to the coordinator, and need no reaping.
  coordinator.send(to_frame(flow.plan));
  while (const auto frame = coordinator.receive()) {
    const auto request = from_frame<ServerRequest>(*frame);
    if (const auto* parameter = std::get_if<ParseParameter>(&request)) {
      coordinator.send(to_frame(parse(flow, *parameter)));
    } else if (std::holds_alternative<DescribeCode>(request)) {
      coordinator.send(to_frame(flow.find_code(flow)));
    } else {
      start_supervisor(flow, coordinator);
    }
  }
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
  if (!variable(role_variable)) become_coordinator({argv + 1, argv + argc});
  Role role = Role::take();
  report_crashes();
  return play(role, wire_flow(name, wire));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}: {}\n", name, error.what());
  return 2;
}

Role Role::take() {
  Role role{variable(role_variable).value_or(""), Socket::inherited(inherited_socket)};
  change_environment({{role_variable, std::nullopt}});
  return role;
}

int play(Role& role, const WiredFlow& flow) {
  if (role.name != worker_role) role.socket.send(to_frame(Hello{}));
  if (role.name != server_role) return work(flow, role.socket);
  serve(flow, role.socket);
  return 0;
}

}  // namespace flowrun
