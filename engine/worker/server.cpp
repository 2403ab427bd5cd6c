#include "worker/server.hpp"

#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <iostream>

#include "code/step_code.hpp"
#include "worker/supervisor.hpp"
#include "worker/worker.hpp"

namespace flowrun {
namespace {

ParsedParameter parse(const WiredFlow& flow, const ParseParameter& request) try {
  return {.cbor = flow.parsers.at(request.name)(request.cbor)};
} catch (const std::exception& error) {
  return {.error = error.what()};
}

bool has_one_thread() {
  return std::ranges::distance(fs::directory_iterator("/proc/self/task")) == 1;
}

/// If the fork fails the connection closes, which the coordinator sees as a lost attempt.
void fork_supervisor(const WiredFlow& flow, Socket& coordinator) {
  Socket control(std::move(coordinator.take_descriptors().at(0)));
  const bool may_fork_worker = has_one_thread();
  std::cout.flush();
  std::fflush(nullptr);
  if (::fork() != 0) return;

  coordinator.close();
  supervise(std::move(control), may_fork_worker,
            [&](Socket& channel) { return work(flow, channel); });
}

}  // namespace

void serve(const WiredFlow& flow, Socket& coordinator) {
  ::prctl(PR_SET_NAME, flow.plan.flow.c_str());
  std::signal(SIGCHLD, SIG_IGN);  // Supervisors report to the coordinator, and need no reaping.
  coordinator.send(to_text(flow.plan));
  while (const auto frame = coordinator.receive()) {
    const auto request = from_frame<ServerRequest>(*frame);
    if (const auto* parameter = std::get_if<ParseParameter>(&request)) {
      coordinator.send(to_frame(parse(flow, *parameter)));
    } else if (std::holds_alternative<DescribeCode>(request)) {
      coordinator.send(to_frame(find_code_of(flow)));
      ::malloc_trim(0);  // Every task is forked from this process.
    } else {
      fork_supervisor(flow, coordinator);
    }
  }
}

}  // namespace flowrun
