#include "runtime/leftovers.hpp"

#include <thread>

#include <fmt/format.h>

#include <flowrun/support/units.hpp>
#include <flowrun/support/user.hpp>

#include "backends/hosts/host_jobs.hpp"
#include "runtime/run_spec.hpp"
#include "store/logs.hpp"

namespace flowrun {
namespace {

/// In every run that has had the jobs, since any of them may be the last to be removed.
void record_as_stopped(Catalog& catalog, const std::string& flow,
                       const std::set<std::string>& stopped) {
  catalog.transaction([&] {
    for (const RunRecord& run : catalog.runs(flow)) {
      for (AttemptRecord& attempt : catalog.jobs_of(run.id)) {
        if (!attempt.may_be_running() || !stopped.contains(attempt.job)) continue;
        const std::string before = attempt.failure ? attempt.failure->cause + ", and " : "";
        attempt.failure = {Failure::Kind::cancelled, before + "was cancelled after its run ended"};
        attempt.finished = attempt.finished.value_or(unix_time());
        catalog.save(attempt);
      }
    }
  });
}

/// One rank's job of an attempt.
struct RankJob {
  AttemptRecord attempt;
  std::size_t rank = 0;
};

/// Adds what a job has made to its task, so that `resume` finds it there.
class LeftoverJob {
 public:
  LeftoverJob(Catalog& catalog, const StoreFolder& store, const Secrets& secrets,
              AttemptRecord attempt, TaskRecord task)
      : catalog_(&catalog),
        log_path_(store.log(attempt.task, attempt.number)),
        redactor_(secrets),
        attempt_(std::move(attempt)),
        task_(std::move(task)) {}

  void take(const Executor::Event& event) {
    if (const auto* printed = std::get_if<Executor::Printed>(&event)) {
      if (!log_) fs::remove(log_path_);  // The job's events are read from their start.
      (log_ ? *log_ : log_.emplace(log_path_)).append(redactor_.feed(printed->bytes));
    }
    if (const auto* sent = std::get_if<Executor::Sent>(&event)) {
      if (const auto* metric = std::get_if<Metric>(&sent->message.content))
        metrics_.push_back({attempt_.task, *metric});
    }
    if (const Checkpoint* checkpoint = checkpoint_in(event)) take_checkpoint(*checkpoint, task_);
    if (const auto* ended = std::get_if<Executor::Ended>(&event)) record(ended->result);
  }

 private:
  void record(const Result& result) {
    if (log_) log_->append(redactor_.finish());
    if (result.failure && result.failure->kind == Failure::Kind::unreachable)
      throw Error(task_.name + " " + result.failure->cause);
    take_result(plan_from_text(catalog_->inputs_of(attempt_.task.run).plan), result, task_);
    task_.status = result.pruned ? Status::pruned : Status::succeeded;
    if (result.failure) task_.status = Status::cancelled;
    attempt_.finished = unix_time();
    attempt_.failure.reset();
    catalog_->transaction([&] {
      catalog_->save(task_);
      if (!result.failure) catalog_->save(attempt_);
      for (const MetricRecord& point : metrics_) catalog_->save(point);
    });
  }

  Catalog* catalog_;
  fs::path log_path_;
  Redactor redactor_;
  AttemptRecord attempt_;
  TaskRecord task_;
  std::optional<AttemptLog> log_;
  std::vector<MetricRecord> metrics_;
};

/// `unfinished` has the attempts of which a rank did not succeed, so that no result of theirs
/// counts.
void share_fate(const std::string& attempt, Result& result, std::set<std::string>& unfinished) {
  if (result.failure) {
    unfinished.insert(attempt);
  } else if (unfinished.contains(attempt)) {
    result = {.failure = Failure{Failure::Kind::cancelled}, .kept = result.kept};
  }
}

/// The jobs are all of one host.
void collect(Catalog& catalog, const std::vector<RankJob>& left, std::set<std::string>& unfinished,
             hosts::Connection& connection, const Backend& settings, const StoreFolder& store,
             const Secrets& secrets) {
  std::vector<Executor::Event> events;
  hosts::HostJobs jobs(settings, left[0].attempt.hosts().at(left[0].rank),
                       ArtifactStore(BlobStore(store.blobs()), store.scratch()),
                       [&](Executor::Event event) { events.push_back(std::move(event)); });
  std::map<RunId, std::vector<TaskRecord>> tasks;
  std::map<TaskId, LeftoverJob> leftovers;
  std::set<std::string> names;
  for (TaskId id = 0; const auto& [attempt, rank] : left) {
    const RunId run = attempt.task.run;
    if (!tasks.contains(run)) tasks[run] = catalog.tasks(catalog.run(run));
    const auto task = std::ranges::find(tasks[run], attempt.task, &TaskRecord::location);
    if (rank == 0) names.insert(attempt.job);
    if (rank == 0 && task != tasks[run].end())
      leftovers.try_emplace(id, catalog, store, secrets, attempt, *task);
    jobs.add(id, {.job = job_of_rank(attempt.job, rank)});
    jobs.stop(id++);
  }
  while (!jobs.is_idle()) {
    if (!jobs.attend(connection)) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    for (Executor::Event& event : std::exchange(events, {})) {
      const auto id = task_of(event);
      if (auto* ended = std::get_if<Executor::Ended>(&event))
        share_fate(left.at(static_cast<std::size_t>(*id)).attempt.job, ended->result, unfinished);
      if (id && leftovers.contains(*id)) leftovers.at(*id).take(event);
    }
    if (is_interrupted()) throw Error("they were not waited for");
  }
  record_as_stopped(catalog, catalog.run(left[0].attempt.task.run).flow, names);
  if (left[0].rank == 0) jobs.tidy(connection);
}

hosts::Names names_of(const std::vector<RankJob>& jobs) {
  hosts::Names names;
  names.reserve(jobs.size());
  for (const auto& [attempt, rank] : jobs) names.push_back(job_of_rank(attempt.job, rank));
  return names;
}

}  // namespace

std::vector<AttemptRecord> leftover_jobs(Catalog& catalog, const RunRecord& last) {
  std::vector<AttemptRecord> left;
  std::set<std::string> seen;  // The newest record of a job counts.
  for (RunRecord run = last;;) {
    for (const AttemptRecord& attempt : catalog.jobs_of(run.id)) {
      if (seen.insert(attempt.job).second && attempt.may_be_running()) left.push_back(attempt);
    }
    if (!run.resumed_from) break;
    run = catalog.run(*run.resumed_from);
    if (run.status == Status::succeeded) break;  // That run has stopped its leftovers.
  }
  for (const RunRecord& other : left.empty() ? std::vector<RunRecord>() : catalog.runs(last.flow)) {
    for (const AttemptRecord& adopted : catalog.jobs_of(other.id)) {
      if (other.status != Status::running && adopted.may_be_running()) continue;
      std::erase_if(left, [&](const AttemptRecord& attempt) { return attempt.job == adopted.job; });
    }
  }
  return left;
}

std::size_t stop_leftover_jobs(Catalog& catalog, const RunRecord& run, const Config& config,
                               const StoreFolder& store, const Secrets& secrets,
                               const std::set<std::string>& spared_executors) {
  std::vector<AttemptRecord> left = leftover_jobs(catalog, run);
  std::erase_if(left,
                [&](const auto& attempt) { return spared_executors.contains(attempt.executor); });
  using Place = std::pair<std::string, std::string>;  // An executor and a host.
  std::map<Place, std::vector<RankJob>> leaders;
  std::map<Place, std::vector<RankJob>> helpers;
  for (const AttemptRecord& attempt : left) {
    for (std::size_t rank = 0; const std::string& host : attempt.hosts()) {
      (rank == 0 ? leaders : helpers)[{attempt.executor, host}].push_back({attempt, rank});
      ++rank;
    }
  }
  const auto visit = [&](const auto& places, const auto& act) {
    for (const auto& [place, jobs] : places) {
      const auto& [executor, host] = place;
      try {
        config.check_executor(executor);
        create_folders(store.scratch());
        const Backend& backend = *config.executors.at(executor);
        const std::unique_ptr<hosts::Pool> pool = backend.make_pool(store);
        const std::unique_ptr<hosts::Host> where = pool->host(host);
        act(jobs, *where->connect({}, [](const std::string&) {}), backend);
      } catch (const Error& error) {
        throw Error(fmt::format("cannot stop the jobs of {} on {}: {}", run.name(),
                                host.empty() ? executor : host, error.what()));
      }
    }
  };
  // Rank 0 is stopped first, so that it can save. It is collected last, when all is known of the
  // others.
  if (!helpers.empty())
    visit(leaders, [](const auto& jobs, hosts::Connection& host, const Backend&) {
      host.call(hosts::StopJobs{names_of(jobs)});
    });
  std::set<std::string> unfinished;
  const auto take_all = [&](const auto& jobs, hosts::Connection& host, const Backend& backend) {
    collect(catalog, jobs, unfinished, host, backend, store, secrets);
  };
  visit(helpers, take_all);
  visit(leaders, take_all);
  visit(helpers, [](const auto& jobs, hosts::Connection& host, const Backend&) {
    host.call(hosts::ForgetJobs{names_of(jobs)});
  });
  return left.size();
}

}  // namespace flowrun
