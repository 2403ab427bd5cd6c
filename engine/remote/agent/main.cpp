// What flowrun runs on other machines: `relay` in a host's folder, or `job FOLDER`.

#include <fcntl.h>

#include <csignal>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>

#include "remote/agent/backend.hpp"
#include "remote/agent/job.hpp"
#include "remote/agent/relay.hpp"

int main(int argc, char** argv) try {
  using namespace flowrun;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  std::signal(SIGPIPE, SIG_IGN);
  if (arguments.size() == 1 && arguments[0] == "relay") {
    hosts::relay({fs::current_path()});
  } else if (arguments.size() == 2 && arguments[0] == "job") {
    ::fcntl(hosts::job_lock_descriptor, F_SETFD, FD_CLOEXEC);
    hosts::run_job(hosts::JobFolder(arguments[1]));
  } else {
    throw Error("only flowrun starts this program");
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "flowrun-agent: {}\n", error.what());
  return 1;
}
