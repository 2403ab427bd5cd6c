#include "runtime/planner_thread.hpp"

#include <fmt/format.h>

namespace flowrun {

PlannerThread::PlannerThread(const RunSpec& spec, const fs::path& catalog, const StoreFolder& store,
                             Recorder& recorder, Inbox& inbox, RunObserver& observer,
                             Listener listener)
    : spec_(&spec),
      recorder_(&recorder),
      inbox_(&inbox),
      observer_(&observer),
      listener_(std::move(listener)),
      scratch_(store.scratch()),
      artifacts_(BlobStore(store.blobs()), scratch_.path()),
      samplers_(inbox),
      thread_(inbox) {
  change([this, catalog] {
    planner_.emplace(*spec_, catalog_.emplace(catalog), artifacts_);
    // Splitting can take minutes, and the task that made the list must not have to run again.
    planner_->dataflow().before_splitting = [this] { recorder_->flush_attempts(); };
    if (spec_->code.sources.empty()) return;
    recorder_->save([run = spec_->run.id, sources = planner_->code().keep_sources()](
                        Catalog& records) { records.save(run, sources); });
  });
}

void PlannerThread::settle(const TaskRecord& task, const std::string& cause,
                           bool may_add_successor) {
  change(
      [this, record = task, cause]() mutable {
        planner_->settle(record, cause);
        if (record.trial) recorder_->save(record);
      },
      may_add_successor);
}

void PlannerThread::began(TaskId trial) {
  change([this, trial] { planner_->studies().began(trial); });
}

void PlannerThread::choose_value(TaskId trial, const AskValue& question,
                                 std::function<void(Reply, std::vector<Suggestion>)> chosen) {
  const auto decide = [=, this, chosen = std::move(chosen)](const std::vector<Scalar>& candidates,
                                                            Studies& studies) {
    if (!studies.is_unsettled(trial)) return;
    const Reply answer = studies.decide(trial, question, candidates);
    inbox_->post(std::bind_front(chosen, answer, studies.suggestions_of(trial)));
  };
  with_studies([=, this](Studies& studies) {
    Study::Choosing choosing = studies.consider(trial, question);
    if (!choosing) {
      decide({}, studies);
      return;
    }
    samplers_.post([=, this, choosing = std::move(choosing)] {
      inbox_->post([=, this, candidates = choosing()] {
        with_studies(std::bind_front(decide, candidates));
      });
    });
  });
}

void PlannerThread::with_studies(std::function<void(Studies&)> work) {
  thread_.post([this, work = std::move(work)] { work(planner_->studies()); });
}

std::optional<std::chrono::steady_clock::time_point> PlannerThread::adding_since() const {
  return may_add_successors_ > 0 ? std::optional(adding_since_) : std::nullopt;
}

void PlannerThread::change(Work work, bool may_add_successor) {
  ++unanswered_;
  if (may_add_successor && may_add_successors_++ == 0)
    adding_since_ = std::chrono::steady_clock::now();
  thread_.post([this, may_add_successor, work = std::move(work)] {
    try {
      if (!is_broken_) {
        work();
        unfold();
      }
    } catch (const std::exception& error) {  // The tasks that are running may still finish.
      is_broken_ = true;
      handle(Dataflow::Remark{error.what(), true});
    }
    const bool is_finished = !is_broken_ && planner_->finished();
    const Work answer = [=, this] {
      --unanswered_;
      if (may_add_successor) --may_add_successors_;
      is_finished_ |= is_finished;
    };
    if (std::exchange(has_news_, false)) {
      recorder_->commit_then(answer);
    } else if (may_add_successor || is_finished) {
      inbox_->post(answer);
    } else {
      --unanswered_;
    }
  });
}

void PlannerThread::unfold() {
  while (auto event = planner_->next()) {
    std::visit([this](auto& each) { this->handle(each); }, *event);
    recorder_->make_room();
  }
  for (const TaskId id : std::exchange(unrecorded_, {})) {
    if (const TaskRecord* task = planner_->waiting(id)) recorder_->save(*task);
    recorder_->make_room();
  }
}

void PlannerThread::announce(Work news) {
  recorder_->then(std::move(news));
  has_news_ = true;
}

void PlannerThread::notice(const std::string& text) {
  recorder_->then([this, text] { observer_->notice(text); });
}

void PlannerThread::handle(const Planner::Appeared& event) {
  unrecorded_.push_back(event.task);
  recorder_->then([this, step = event.step] { observer_->appeared(spec_->plan.nodes[step].name); });
}

void PlannerThread::handle(Planner::Decided& event) {
  auto& [task, step, decision] = event;
  const auto code = task.fingerprint ? record_code(*task.fingerprint) : nullptr;
  if (const auto run = decision.checkpoint_left_in) {
    notice(
        fmt::format("{0} {2} is from older code. That stays with {1}; to continue from it all the "
                    "same: flowrun resume {1} --reuse {0}",
                    task.step(), catalog_->run(*run).name(),
                    spec_->pass_through ? "finds only the outputs that are in your folder (remove "
                                          "them for a fresh start), since its saved copy"
                                        : "starts afresh, since its checkpoint"));
  }
  if (decision.warning) notice(*decision.warning);
  if (decision.loss) notice(task.name + " starts afresh: " + *decision.loss);
  if (decision.result) {
    record_as_settled(task);
    return;
  }

  if (decision.unfinished && task.checkpoint) {
    recorder_->save([from = decision.unfinished->origin, to = task.location](Catalog& catalog) {
      catalog.copy_metrics(from, to);
    });
  }
  recorder_->save(task);
  const Plan::Node& node = spec_->plan.nodes[step];
  RunnableTask runnable{std::move(task), step};
  if (node.options.nodes == node_per_item)
    runnable.peers = planner_->dataflow().width_around(runnable.record.location.task);
  if (decision.job) runnable.adopted = std::make_shared<AttemptRecord>(*decision.job);
  if (spec_->runs_command(node) && !node.is_remote()) runnable.code = code;
  announce([this, runnable = std::move(runnable)]() mutable {
    listener_.must_run(std::move(runnable));
  });
}

void PlannerThread::handle(const Planner::Withdrawn& event) {
  announce([this, event] { listener_.withdrawn(event.task); });
}

void PlannerThread::handle(const StudyProgress& study) {
  recorder_->then([this, study] { observer_->studied(study); });
}

void PlannerThread::handle(const Dataflow::Remark& remark) {
  remark.fatal ? announce([this, remark] { listener_.failed(remark.text); }) : notice(remark.text);
}

void PlannerThread::handle(const Dataflow::Used& used) {
  announce([this, task = used.task, result = *used.result] { listener_.used(task, result); });
}

void PlannerThread::record_as_settled(const TaskRecord& task) {
  recorder_->save(task);
  recorder_->then([this, task] { observer_->settled(task, std::nullopt); });
}

std::shared_ptr<const EditWatch::Before> PlannerThread::record_code(const Digest& fingerprint) {
  std::shared_ptr<const EditWatch::Before>& recorded = recorded_code_[fingerprint];
  if (recorded) return recorded;
  Code code = planner_->code().at(fingerprint);
  try {
    planner_->code().keep_files(code);
  } catch (const std::exception& error) {
    notice(fmt::format("no copy of the command's code is kept: {}", error.what()));
  }
  recorded = std::make_shared<EditWatch::Before>(
      EditWatch::Before{std::move(code), planner_->code().guessed_files()});
  recorder_->save(
      [run = spec_->run.id, recorded](Catalog& catalog) { catalog.save(run, recorded->code); });
  return recorded;
}

}  // namespace flowrun
