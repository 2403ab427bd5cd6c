#include "backends/hosts/host_jobs.hpp"

#include <ranges>

#include <fmt/format.h>

#include <flowrun/artifacts/values.hpp>

#include "execution/environments.hpp"

namespace flowrun::hosts {
namespace {

/// All that decides what a scheduler is asked for. Two runs differ in `owner`.
std::string kind_of(const Executor::Attempt& attempt, const std::string& owner) {
  Hasher hasher;
  hasher.field(owner).field(attempt.team).field(encode(attempt.needs));
  hasher.field(encode(std::tuple(attempt.launch.timeout_milliseconds,
                                 attempt.launch.grace_milliseconds, attempt.spec.facts.secrets)));
  return hasher.finish().hex().substr(0, 16);
}

}  // namespace

HostJobs::HostJobs(const ExecutorSettings& settings, std::string host, ArtifactStore store,
                   Emit emit)
    : settings_(&settings),
      host_(std::move(host)),
      label_(host_.empty() ? settings.name : host_),
      store_(std::move(store)),
      emit_(std::move(emit)) {}

void HostJobs::add(TaskId task, const Executor::Attempt& attempt) {
  JobSpec spec{.attempt = attempt,
               .backend = settings_->type,
               .allow_cpu = settings_->allow_cpu,
               .patience_milliseconds = settings_->patience.count(),
               .is_paid_for = settings_->is_paid_for,
               .kind = kind_of(attempt, owner_),
               .share_milliseconds = attempt.team.empty() ? settings_->share_under.count() : 0};
  spec.attempt.launch.environment["FLOWRUN_HOST"] = settings_->name + "/" + host_;
  jobs_.emplace(task, Job{spec, JobWatch(settings_->patience, settings_->max_wait)});
}

void HostJobs::reply(TaskId task, const Reply& reply) {
  if (jobs_.contains(task)) jobs_.at(task).replies.push_back(reply);
}

void HostJobs::stop(TaskId task) {
  if (jobs_.contains(task)) jobs_.at(task).must_stop = true;
}

void HostJobs::reconnected() {
  for (Job& job : std::views::values(jobs_))
    job.is_submitted &= job.offset > 0 || job.was_told_to_stop;
}

bool HostJobs::attend(Connection& connection, bool takes_output) {
  send_orders(connection);
  submit(connection);

  Poll poll;  // Even for no job: it shows each side that the other is still there.
  std::map<std::string, TaskId> task_of;
  for (const auto& [task, job] : jobs_) {
    // The output of `exec` waits on its host for a reader who is behind.
    if (!takes_output && job.spec.attempt.separate_streams && !job.must_stop) continue;
    poll.offsets[job.id()] = job.offset;
    task_of[job.id()] = task;
  }
  News news = connection.call(poll);
  claimed_gpus_ = news.claimed_gpus;
  bool has_news = false;
  for (auto& [id, of_job] : news.jobs) {
    has_news |= !of_job.events.empty();
    take_news(connection, task_of.at(id), of_job);
  }
  return has_news;
}

void HostJobs::send_orders(Connection& connection) {
  StopJobs order;
  for (Job& job : std::views::values(jobs_)) {
    for (; !job.replies.empty(); job.replies.pop_back())
      connection.call(Tell{job.id(), job.replies.back()});
    if (job.must_stop && !job.was_told_to_stop) order.jobs.push_back(job.id());
  }
  if (order.jobs.empty()) return;
  connection.call(order);
  // A job that the host did not know now has an order to stop there, so it needs no submitting.
  for (Job& job : std::views::values(jobs_))
    job.is_submitted |= job.was_told_to_stop = job.must_stop;
}

void HostJobs::submit(Connection& connection) {
  std::vector<TaskId> tasks;
  Submit request;
  for (const auto& [task, job] : jobs_) {
    if (job.is_submitted) continue;
    tasks.push_back(task);
    request.jobs.push_back(job.spec);
    const auto& secrets = job.spec.attempt.secrets.values;
    request.secrets.insert(secrets.begin(), secrets.end());
    const Program& program = job.spec.attempt.program;
    const std::optional<Names>& installed = connection.facts().environments;
    for (const std::string& recipe : {program.libraries, program.conda}) {
      const std::string id = environment_id(recipe);
      if (recipe.empty() || !installed || std::ranges::count(*installed, id) > 0 ||
          !announced_recipes_.insert(id).second)
        continue;
      emit_(Notice{fmt::format("installing what {} needs on {} (only needed once)",
                               job.spec.attempt.spec.step, label_)});
    }
  }
  if (tasks.empty()) return;
  try {
    send_blobs(connection, tasks);
    connection.call(request);
    for (const TaskId task : tasks) jobs_.at(task).is_submitted = true;
  } catch (const Disconnected&) {
    throw;
  } catch (const std::exception& error) {
    for (const TaskId task : tasks)
      fail(task, {Failure::Kind::unreachable,
                  fmt::format("could not be sent to {}: {}", label_, error.what())});
  }
}

void HostJobs::send_blobs(Connection& connection, const std::vector<TaskId>& tasks) {
  std::map<Digest, fs::path> files;
  std::vector<Artifact> inputs;
  for (const TaskId task : tasks) {
    const Job& job = jobs_.at(task);
    const TaskSpec& spec = job.spec.attempt.spec;
    files[job.spec.attempt.program.code] = job.spec.attempt.program.file();
    inputs.insert(inputs.end(), spec.inputs.begin(), spec.inputs.end());
    if (spec.facts.checkpoint) inputs.push_back(*spec.facts.checkpoint);
  }
  std::set<Digest> needed = blobs_of(store_, inputs);
  for (const Digest& program : std::views::keys(files)) needed.insert(program);
  connection.send_blobs(needed, [&](const Digest& digest) {
    if (!files.contains(digest)) files[digest] = store_.blobs().fetch(digest);
    return files[digest];
  });
}

void HostJobs::take_news(Connection& connection, TaskId task, JobNews& news) {
  Job& job = jobs_.at(task);
  const JobStatus& status = news.status;
  const bool waits =
      status.phase == JobStatus::Phase::queued || status.phase == JobStatus::Phase::stuck;
  if (waits && job.offset == 0 && !status.reason.empty() &&
      std::exchange(job.last_wait, status.reason) != status.reason) {
    emit_(Executor::Waits{task, status.reason});
  }
  const bool has_spoken = !news.events.empty();
  if (auto failure = job.watch.observe(status, has_spoken, std::chrono::steady_clock::now())) {
    if (!job.was_told_to_stop) connection.call(StopJobs{{job.id()}});
    ended_[job.id()] = job.spec.attempt.team;
    fail(task, job.must_stop ? Failure{Failure::Kind::cancelled, "was cancelled"} : *failure);
    return;
  }
  try {
    pass_on(connection, task, news.events);
    if (jobs_.contains(task)) job.offset = news.offset;
  } catch (const Disconnected&) {
    throw;
  } catch (const std::exception& error) {  // The job's results stay on the host, for `resume`.
    fail(task, {Failure::Kind::unreachable,
                fmt::format("made what could not be fetched from {}: {}", label_, error.what())});
  }
}

bool HostJobs::fetch(Connection& connection, const Job& job, Executor::Event& event) {
  const std::vector<Artifact> artifacts = artifacts_in(event);
  if (artifacts.empty()) return true;
  auto* sent = std::get_if<Executor::Sent>(&event);
  BlobOwner& owner = sent ? std::get<Checkpoint>(sent->message.content).owner
                          : std::get<Executor::Ended>(event).result.owner;
  // The copies here get an owner of this run, since an earlier run's rows may name its own.
  if (!owner.name.empty()) owner.name = owner_ + owner.name;
  const OwnerScope scope(owner);
  try {
    connection.fetch_blobs(artifacts, store_);
    return true;
  } catch (const Disconnected&) {
    throw;
  } catch (const Error& error) {  // An adopted job may have replaced and freed it long ago.
    if (!sent) throw;
    emit_(Notice{fmt::format("a checkpoint of {} was not fetched from {}: {}",
                             job.spec.attempt.spec.facts.name, label_, error.what())});
    return false;
  }
}

void HostJobs::pass_on(Connection& connection, TaskId task, std::vector<Executor::Event>& events) {
  drop_older_checkpoints(events);
  // All blobs are fetched before any event is passed on, so a broken connection repeats no event.
  for (auto next = events.begin(); next != events.end();)
    next = fetch(connection, jobs_.at(task), *next) ? next + 1 : events.erase(next);

  for (Executor::Event& event : events) {
    std::visit(
        [&](auto& each) {
          if constexpr (requires { each.task; }) each.task = task;
        },
        event);
    const bool is_last = std::holds_alternative<Executor::Ended>(event);
    emit_(std::move(event));
    if (!is_last) continue;
    const Executor::Attempt attempt = jobs_.extract(task).mapped().spec.attempt;
    ended_[attempt.job] = attempt.team;
    return;
  }
}

void HostJobs::fail(TaskId task, Failure failure) {
  has_left_work_ |= failure.kind == Failure::Kind::unreachable && !jobs_.at(task).must_stop;
  jobs_.erase(task);
  emit_(Executor::Ended{task, {.failure = std::move(failure)}});
}

void HostJobs::give_up(const std::string& reason, bool only_stopping) {
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto& [task, job] = *next++;
    if (job.must_stop || !only_stopping)
      fail(task,
           {Failure::Kind::unreachable, fmt::format("is out of reach on {}: {}", label_, reason)});
  }
}

bool HostJobs::holds_work() const {
  return has_left_work_ || !std::ranges::all_of(std::views::values(jobs_), &Job::must_stop);
}

void HostJobs::tidy(Connection& connection) {
  ForgetJobs order;
  for (const auto& [job, team] : std::exchange(ended_, {})) {
    if (!spared_teams_.contains(team)) order.jobs.push_back(job);
  }
  if (!order.jobs.empty()) connection.call(order);
  connection.leave();
}

}  // namespace flowrun::hosts
