#include "backends/cloud/bucket_connection.hpp"

#include <ranges>

#include <flowrun/support/text.hpp>

namespace flowrun::cloud {

using Phase = JobStatus::Phase;

BucketConnection::BucketConnection(const ContainerSettings& settings,
                                   std::unique_ptr<Service> service,
                                   std::unique_ptr<hosts::JobBucket> bucket, Supplies supplies)
    : settings_(&settings),
      service_(std::move(service)),
      bucket_(std::move(bucket)),
      supplies_(std::move(supplies)) {
  service_->examine();
}

void BucketConnection::send_blobs(const std::set<Digest>& digests, const hosts::FileOf& file_of) {
  const std::map<Digest, fs::path>& own = supplies_.programs;
  std::set<Digest> unsent = digests;
  for (const Digest& program : std::views::keys(own)) unsent.insert(program);
  std::erase_if(unsent, [&](const Digest& digest) { return sent_.contains(digest); });
  bucket_->send_blobs(unsent, [&](const Digest& digest) {
    return own.contains(digest) ? own.at(digest) : file_of(digest);
  });
  sent_.merge(unsent);
}

void BucketConnection::fetch_blobs(const std::vector<Artifact>& artifacts,
                                   const ArtifactStore& into) {
  bucket_->fetch_blobs(artifacts, into);
}

hosts::Response BucketConnection::exchange(const hosts::Request& request) {
  hosts::Response response;
  std::visit(Overloaded{[&](const hosts::Examine&) { bucket_->examine(); },
                        [&](const hosts::Submit& jobs) { submit(jobs); },
                        [&](const hosts::Poll& offsets) { response.answer = poll(offsets); },
                        [&](const hosts::Tell& tell) { mailbox(tell.job).leave_reply(tell.reply); },
                        [&](const hosts::StopJobs& order) { stop(order.jobs); },
                        [&](const hosts::ForgetJobs& order) { forget(order.jobs); },
                        [](const auto&) { throw Error("only a relay takes this request"); }},
             request);
  return response;
}

hosts::Mailbox& BucketConnection::mailbox(const std::string& job) {
  return mailboxes_.try_emplace(job, *bucket_, job).first->second;
}

Names BucketConnection::handles_of(const Names& jobs) {
  Names handles;
  for (const std::string& job : jobs) {
    if (const auto handle = mailbox(job).handle()) handles.push_back(*handle);
  }
  return handles;
}

void BucketConnection::submit(const hosts::Submit& request) {
  std::map<std::pair<std::string, Needs>, Submission> groups;
  for (hosts::JobSpec job : request.jobs) {
    Executor::Attempt& attempt = job.attempt;
    if (mailbox(attempt.job).handle()) continue;
    const auto [group, is_new] =
        groups.try_emplace({attempt.spec.step, attempt.needs},
                           Submission::like(attempt, *settings_, supplies_.command));
    Submission& submission = group->second;
    for (auto& [name, value] : submission.secrets) value = request.secrets.at(name);
    std::erase_if(submission.secrets,
                  [&](const auto& secret) { return service_->provides_secret(secret.first); });
    if (is_new) submission.secrets_key = random_name(64);
    if (!submission.secrets.empty() && !service_->keeps_secrets())
      mailbox(attempt.job).put_secrets(submission.secrets, submission.secrets_key);
    submission.jobs.push_back(attempt.job);
    // A container sees all of its machine's cores.
    if (attempt.needs.cpus == all_cpus) attempt.needs.cpus = submission.size.cpus;
    mailbox(attempt.job).put_spec(job);
  }
  for (const Submission& submission : std::views::values(groups)) submit_in_arrays(submission);
  polling_.expect_changes();
}

void BucketConnection::submit_in_arrays(Submission submission) {
  const Names all = submission.jobs;
  for (std::span rest(all); !rest.empty(); rest = rest.subspan(submission.jobs.size())) {
    const auto next = rest.first(std::min(rest.size(), service_->longest_array()));
    submission.jobs = {next.begin(), next.end()};
    const Names handles = service_->submit(submission);
    for (std::size_t index = 0; index < next.size(); ++index) {
      mailbox(next[index]).put_handle(handles.at(index));
      statuses_[handles[index]] = {Phase::queued};
    }
  }
}

hosts::News BucketConnection::poll(const hosts::Poll& request) {
  const auto names = std::views::keys(request.offsets);
  const Names jobs(names.begin(), names.end());
  if (!jobs.empty() && polling_.take_turn()) statuses_ = service_->statuses(handles_of(jobs));

  // With few jobs it is worth looking whether one has begun since the service was asked.
  constexpr std::size_t few = 16;
  hosts::News news;
  for (const auto& [job, offset] : request.offsets) {
    // The status first: what a job sent before it ended is then sure to be read.
    hosts::JobNews& of_job = news.jobs[job] = {.status = status_of(job), .offset = offset};
    if (of_job.status.phase != Phase::queued || offset > 0 || jobs.size() <= few)
      of_job.events = mailbox(job).read_events(of_job.offset);
    for (const Executor::Event& event : of_job.events) {
      if (std::holds_alternative<Executor::Began>(event)) begun_.insert(job);
    }
  }
  return news;
}

JobStatus BucketConnection::status_of(const std::string& job) {
  const std::optional<std::string> handle = mailbox(job).handle();
  if (!handle) return {Phase::dead, "is no longer in the bucket"};
  const auto listed = statuses_.find(*handle);
  JobStatus status{Phase::unclear,
                   "was lost: its service no longer knows it, and it left no result"};
  if (listed != statuses_.end()) status = listed->second;
  if (status.phase == Phase::unclear && mailbox(job).must_stop()) status.phase = Phase::dead;
  return status;
}

void BucketConnection::stop(Names jobs) {
  for (const std::string& job : jobs) mailbox(job).order_stop();
  // A running task reads the order to stop. Cancelling its job might cut its grace short.
  std::erase_if(jobs, [&](const std::string& job) {
    return begun_.contains(job) && status_of(job).phase < Phase::unclear;
  });
  if (const Names handles = handles_of(jobs); !handles.empty()) service_->cancel(handles);
  polling_.expect_changes();
}

void BucketConnection::forget(const Names& jobs) {
  if (const Names handles = handles_of(jobs); !handles.empty()) service_->forget(handles);
  for (const std::string& job : jobs) mailbox(job).clear();
}

}  // namespace flowrun::cloud
