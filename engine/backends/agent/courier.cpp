#include <atomic>
#include <csignal>
#include <thread>

#include <fmt/format.h>

#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/text.hpp>

#include "backends/agent/roles.hpp"
#include "backends/hosts/sharing.hpp"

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

void provision(const HostFolder& host, const JobSpec& job, JobBucket& bucket) {
  const ArtifactStore store = host.store();
  if (!fs::exists(host.file_of(job.attempt.program)))
    bucket.fetch_blob(job.attempt.program.code, store.blobs());
  host.install(job.attempt.program);
  std::vector<Artifact> inputs = job.attempt.spec.inputs;
  if (const auto& checkpoint = job.attempt.spec.facts.checkpoint) inputs.push_back(*checkpoint);
  bucket.fetch_blobs(inputs, store);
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
      attempt_to([&] { courier.fetch_stop_order(); });  // Tells a cancel from an eviction.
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

/// Nothing if the job was submitted or started twice, and this is the second time.
std::optional<Executor::Ended> carry_out(const HostFolder& host, const JobSpec& spec,
                                         JobBucket& bucket) {
  const JobFolder folder = host.job(spec.attempt.job);
  Courier courier(host, spec.attempt.job, bucket);
  if (courier.has_sent()) return std::nullopt;
  folder.create(spec);
  folder.append(pack<Executor::Event>(Executor::Waits{0, "its libraries and inputs", true}), false);
  courier.send_all();

  ExitStatus status;
  try {
    provision(host, spec, bucket);
    std::signal(SIGTERM, [](int) { is_being_removed = true; });
    Process job({.arguments = {this_program(), "job", folder.path()}});
    status = accompany(job, courier);
  } catch (const std::exception& error) {
    const Failure failure{Failure::Kind::lost,
                          fmt::format("cannot run in its container: {}", error.what())};
    folder.append(pack<Executor::Event>(Executor::Ended{0, {.failure = failure}}), false);
  }
  courier.send_all();
  if (!courier.ending()) throw Error("the job left no result, and " + status.describe());
  return *courier.ending();
}

}  // namespace

Courier::Courier(const HostFolder& host, const std::string& job, JobBucket& bucket)
    : folder_(host.job(job)),
      store_(host.store()),
      bucket_(&bucket),
      mailbox_(bucket, job),
      sent_(mailbox_.end_of_events()),
      gathered_(sent_) {}

bool Courier::gather() {
  if (is_sending_) return true;
  bool is_urgent = false;
  for (Executor::Event& event : folder_.read_events(gathered_, message_size)) {
    if (const auto* sent = std::get_if<Executor::Sent>(&event)) {
      const Message::Content& content = sent->message.content;
      if (std::holds_alternative<Metric>(content) || std::holds_alternative<Progress>(content))
        continue;
      if (std::holds_alternative<AskValue>(content) || std::holds_alternative<AskToPrune>(content))
        question_ = sent->message.sequence;
    }
    if (std::holds_alternative<Executor::Printed>(event)) continue;
    is_urgent = true;
    if (std::holds_alternative<Executor::Ready>(event)) question_ = Executor::Ready::sequence;
    if (const auto* ended = std::get_if<Executor::Ended>(&event)) ended_ = *ended;
    unsent_.push_back(std::move(event));
  }
  return is_urgent || gathered_ - sent_ >= message_size;
}

void Courier::send() {
  if (gathered_ == sent_) return;
  is_sending_ = true;
  drop_older_checkpoints(unsent_);
  for (const Executor::Event& event : unsent_) {
    std::set<Digest> blobs;
    try {
      blobs = blobs_of(store_, artifacts_in(event));
    } catch (const LostBlob&) {  // A relay frees the checkpoints that its coordinator has replaced.
      if (!checkpoint_in(event)) throw;
    }
    bucket_->send_blobs(blobs,
                        [&](const Digest& digest) { return store_.blobs().path_of(digest); });
  }
  mailbox_.put_events(sent_, folder_.packed_events(sent_, gathered_));
  sent_ = gathered_;
  unsent_.clear();
  is_sending_ = false;
}

void Courier::send_all() {
  for (gather(); gathered_ != sent_; gather()) send();
}

void Courier::fetch_reply() {
  if (const auto reply = question_ ? mailbox_.reply_to(*question_) : std::nullopt) {
    folder_.leave_reply(*reply);
    question_.reset();
  }
}

void Courier::fetch_stop_order() {
  if (mailbox_.must_stop()) folder_.order_stop();
}

void deliver_all(const HostFolder& host, JobBucket& bucket) {
  bool is_complete = true;
  for (const std::string& job : host.job_names()) {
    try {
      Courier(host, job, bucket).send_all();
    } catch (const std::exception& error) {  // The other jobs may still be saved.
      fmt::print(stderr, "flowrun-agent: cannot deliver {}: {}\n", job, error.what());
      is_complete = false;
    }
  }
  if (!is_complete) throw Error("some results are only on this machine");
}

void run_node(const HostFolder& host, JobBucket& bucket) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point began = Clock::now();
  std::optional<std::string> name = own_job();
  if (const auto key = variable(secrets_key_variable)) {
    const TextMap secrets = Mailbox(bucket, *name).secrets(*key);
    change_environment({secrets.begin(), secrets.end()});
    change_environment({{secrets_key_variable, std::nullopt}});
  }
  while (name) {
    Mailbox mailbox(bucket, *std::exchange(name, std::nullopt));
    const JobSpec spec = mailbox.spec();
    const std::optional<Executor::Ended> ended = carry_out(host, spec, bucket);
    if (!ended) return;
    fs::remove_all(host.job(spec.attempt.job).path());
    fs::remove_all(host.blobs());  // They are all in the bucket, and the disk is small.

    const bool takes_more = may_take_more(spec, *ended, Clock::now() - began);
    const Clock::time_point deadline = Clock::now() + allocation_idle_limit;
    while (takes_more && !is_being_removed && Clock::now() < deadline && !(name = mailbox.next()))
      std::this_thread::sleep_for(100ms);
    if (!name && !ended->result.failure) mailbox.leave();
  }
}

}  // namespace flowrun::hosts
