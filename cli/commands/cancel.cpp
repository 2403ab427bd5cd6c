#include <thread>

#include <fmt/format.h>

#include "catalog/store_users.hpp"
#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"
#include "remote/leftovers.hpp"
#include "running/secrets.hpp"
#include "running/write_back.hpp"

namespace flowrun::cli::commands {

namespace {

std::chrono::milliseconds longest_grace(const Plan& plan) {
  std::chrono::milliseconds longest{};
  for (const Plan::Node& node : plan.nodes) longest = std::max(longest, node.options.grace);
  return longest;
}

}  // namespace

int cancel(Arguments arguments) {
  CommandLine line(
      "cancel RUN",
      "Stops a run's tasks, and waits until they are gone. What has finished is kept.");
  std::string address;
  line.positional("RUN", address, run_help);
  line.parse(arguments);

  Browser browser;
  RunRecord run = browser.run_only(address);
  const bool was_running = run.status == Status::running;
  if (was_running) browser.catalog().request_cancel(run.id);
  const Plan plan = browser.plan(run);
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::minutes(1) + longest_grace(plan);
  while ((run = browser.catalog().run(run.id)).status == Status::running) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error(fmt::format(
          "{} has not stopped yet: its tasks are still saving, or process {} on {} is suspended",
          run.name(), run.owner.process, run.owner.host));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  tell(fmt::format("{} {}{}\n", run.name(), was_running ? "" : "is not running; its status is ",
                   name_of(run.status)));
  use_store(browser.store());
  const Secrets secrets = secrets_of(plan);
  const std::size_t jobs =
      hosts::stop_leftover_jobs(browser.catalog(), run, Config::load(), browser.store(), secrets);
  if (jobs == 0) return 0;
  tell(fmt::format("Stopped {} that it had left on other machines, and fetched what was saved.\n",
                   counted(jobs, "job")));
  if (run.source == "exec") bring_outputs_back(browser, run, secrets);
  return 0;
}

}  // namespace flowrun::cli::commands
