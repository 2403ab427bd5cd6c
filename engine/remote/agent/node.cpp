#include "remote/agent/node.hpp"

#include <atomic>
#include <csignal>

#include <fmt/format.h>

#include <flowrun/support/text.hpp>

#include "remote/agent/courier.hpp"

namespace flowrun::hosts {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> is_being_removed = false;

std::string own_job() {
  const auto index = parse_number<std::size_t>(variable("AWS_BATCH_JOB_ARRAY_INDEX").value_or("0"));
  const Names jobs = split(variable(jobs_variable).value_or(""), ' ');
  if (!index || *index >= jobs.size()) throw Error(fmt::format("{} names no job", jobs_variable));
  return jobs[*index];
}

void provision(const Site& site, const JobSpec& job, Depot& depot) {
  const ArtifactStore store = site.store();
  depot.fetch_blob(Digest::from_bytes(job.program), store.blobs());
  site.install(job);
  std::vector<Artifact> inputs = job.attempt.spec.inputs;
  if (const auto& checkpoint = job.attempt.spec.facts.checkpoint) inputs.push_back(*checkpoint);
  depot.fetch_blobs(inputs, store);
}

/// A task goes on while the bucket is out of reach.
void attempt_to(const std::function<void()>& errand) try { errand(); } catch (const Error& error) {
  fmt::print(stderr, "flowrun-agent: {}\n", error.what());
}

ExitStatus accompany(Process& job, Courier& courier) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point began = Clock::now();
  for (Clock::time_point due = began;;) {
    if (const std::optional<ExitStatus> status = job.wait_for(50ms)) return *status;
    if (is_being_removed.exchange(false)) {
      attempt_to([&] { courier.fetch_stop_order(); });  // It tells a cancel from an eviction.
      job.send_signal(SIGTERM);
    }
    // Requests are paid for, so a long task's output goes less often.
    const bool is_due = Clock::now() >= due;
    if (is_due) due = Clock::now() + std::clamp<Clock::duration>((due - began) / 60, 200ms, 10s);
    attempt_to([&] {
      if (courier.gather() || is_due) courier.send();
      if (is_due) courier.fetch_stop_order();
      courier.fetch_reply();
    });
  }
}

}  // namespace

void run_node(const Site& site, Depot& depot) {
  const std::string name = own_job();
  const JobSpec spec = Mailbox(depot, name).spec();
  const JobFolder folder = site.job(name);
  Courier courier(site, name, depot);
  if (courier.has_sent()) return;  // It was submitted or started twice.
  folder.create(spec);
  folder.append(pack<Executor::Event>(Executor::Waits{0, "its libraries and inputs", true}), false);
  courier.send_all();

  ExitStatus status;
  try {
    provision(site, spec, depot);
    std::signal(SIGTERM, [](int) { is_being_removed = true; });
    Command command{.arguments = {this_program(), "job", folder.path()},
                    .environment = {{secrets_key_variable, std::nullopt}}};
    if (const auto key = variable(secrets_key_variable)) {
      for (const auto& [secret, value] : Mailbox(depot, name).secrets(*key))
        command.environment[secret] = value;
    }
    Process job(command);
    status = accompany(job, courier);
  } catch (const std::exception& error) {
    const Failure failure{Failure::Kind::lost,
                          fmt::format("cannot run in its container: {}", error.what())};
    folder.append(pack<Executor::Event>(Executor::Ended{0, {.failure = failure}}), false);
  }
  courier.send_all();
  if (!courier.has_sent_the_end()) throw Error("the job left no result, and " + status.describe());
}

}  // namespace flowrun::hosts
