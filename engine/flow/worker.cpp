#include "flow/worker.hpp"

#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <mutex>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>
#include <flowrun/wiring/study.hpp>

#include "flow/backtrace.hpp"

namespace flowrun {
namespace {

using namespace std::chrono_literals;

std::vector<void (*)(Task&)>& start_hooks() {
  static std::vector<void (*)(Task&)> hooks;
  return hooks;
}

std::atomic<bool> has_had_sigterm = false;

/// A task that reports over its attempt's channel. Only an objective gets to see it as a trial.
class ConnectedTask final : public Trial {
 public:
  ConnectedTask(const TaskSpec& spec, ArtifactStore& store, Socket& channel)
      : Trial(spec.facts, store),
        channel_(&channel),
        is_helper_(spec.facts.is_helper),
        takes_temporaries_(spec.takes_temporaries),
        earlier_steps_(spec.facts.metric_steps) {}

  void finish(Result result) {
    const std::scoped_lock lock(mutex_);
    // A step that was told to stop may return early, and a command may exit with 0.
    if (was_told_to_stop_)
      result = {.failure = Failure{Failure::Kind::signal, "was stopped by SIGTERM", SIGTERM}};
    if (is_helper_) result.outputs.clear();
    if (!is_helper_) result.kept = std::move(kept_);
    send(std::move(result));
  }

  bool stopping() override {
    std::call_once(listens_, [] { std::signal(SIGTERM, [](int) { has_had_sigterm = true; }); });
    if (has_had_sigterm && !was_told_to_stop_.exchange(true)) stop_reporting_throws();
    return was_told_to_stop_;
  }

  BlobOwner checkpoint_owner() override {
    const std::scoped_lock lock(mutex_);
    if (owner_.name.empty()) owner_.name = random_name(16);
    return owner_;
  }

  /// The artifacts may hold a temporary input, which then has to stay.
  void hold_on_to(std::span<const Artifact> artifacts) {
    if (!takes_temporaries_) return;
    for (const Digest& digest : blobs_of(store(), artifacts)) store().blobs().adopt(digest);
  }

  bool should_prune() override { return std::get<bool>(exchange(AskToPrune{})); }

  void keep_artifact(const std::string& name, const Artifact& artifact) override {
    if (name.empty() || name.find('/') != std::string::npos) {
      throw Error(fmt::format("'{}' cannot be the name of an artifact", name));
    }
    hold_on_to({&artifact, 1});
    const std::scoped_lock lock(mutex_);
    std::erase_if(kept_, [&](const NamedArtifact& earlier) { return earlier.name == name; });
    kept_.push_back({name, artifact});
  }

 private:
  Scalar exchange(Message::Content question) {
    const std::scoped_lock lock(mutex_);
    send(std::move(question));
    const auto frame = channel_->receive();
    if (!frame) throw Error("the coordinator did not answer");
    const auto reply = from_frame<Reply>(*frame);
    if (reply.sequence + 1 != sent_) throw Error("the coordinator answered out of turn");
    if (!reply.error.empty()) throw Error(reply.error);
    return reply.value;
  }

  void send(Message::Content content) {
    channel_->send(to_frame(Message{sent_++, std::move(content)}));
  }

  void report_metric(const std::string& name, double value,
                     std::optional<std::int64_t> step) override {
    const std::scoped_lock lock(mutex_);
    std::int64_t& next = next_step_[name];
    next = step.value_or(next);
    if (!is_helper_) send(Metric{name, next++, value, unix_time()});
  }

  void report_progress(std::uint64_t done, std::uint64_t total, std::string_view unit) override {
    const std::scoped_lock lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    if (is_helper_ || (now < next_progress_ && done != total)) return;
    next_progress_ = now + 100ms;
    send(Progress{done, total, std::string(unit)});
  }

  void report_notice(const std::string& text) override {
    const std::scoped_lock lock(mutex_);
    send(Notice{text});
  }

  void commit_checkpoint(const Artifact& artifact) override {
    hold_on_to({&artifact, 1});
    std::unique_lock lock(mutex_);
    const Checkpoint checkpoint{artifact, next_step_, kept_, owner_};
    ++owner_.turn;
    earlier_steps_.clear();
    lock.unlock();
    if (!is_helper_) exchange(checkpoint);
  }

  void note_restored(const Artifact& checkpoint) override {
    const std::scoped_lock lock(mutex_);
    // The step may read parts of its own checkpoint, or return them, long after replacing it.
    if (owner_.turn > 0) {
      for (const Digest& digest : blobs_of(store(), {&checkpoint, 1}))
        store().blobs().claim(digest);
    }
    for (const auto& [name, step] : std::exchange(earlier_steps_, {})) next_step_[name] = step;
  }

  Scalar ask(const std::string& name, const Domain& domain) override {
    return exchange(AskValue{name, domain});
  }

  Socket* channel_;
  bool is_helper_;
  bool takes_temporaries_;
  std::mutex mutex_;
  BlobOwner owner_;
  std::uint64_t sent_ = 0;
  MetricSteps next_step_;
  /// The metric steps of an earlier attempt's checkpoint, until it is restored or replaced.
  MetricSteps earlier_steps_;
  std::once_flag listens_;
  std::atomic<bool> was_told_to_stop_ = false;
  std::chrono::steady_clock::time_point next_progress_;
  std::vector<NamedArtifact> kept_;
};

/// A message that does not fit the headline goes to the log too.
Failure failure_from(const std::exception& error) {
  std::string_view message = trim(error.what());
  // libtorch adds dozens of its own frames, which would bury the user's.
  message = trim(message.substr(0, message.find("\nException raised from ")));
  const std::string headline = one_line(message.substr(0, message.find('\n')), 1000);
  if (headline != message) fmt::print(stderr, "{}\n", message);
  return {Failure::Kind::exception, "threw: " + headline};
}

/// Another language's plain values get the tags that the step declares, so that Python's int can be
/// an `int` and its dict a struct. Reading them still checks that they fit.
std::vector<Artifact> as_declared(const Plan& plan, const TaskSpec& spec, ArtifactStore& store) {
  std::vector<Artifact> inputs = spec.inputs;
  for (std::size_t i = 0; !spec.borrowed.empty() && i < inputs.size(); ++i) {
    const std::string& type = plan.values[plan.find_step(spec.borrowed)->inputs.at(i)].type;
    const Envelope given = store.envelope(inputs[i]);
    if (given.type != type && given.format == formats::value && !given.type.starts_with("model<"))
      inputs[i] = save_document(store, load_document(store, inputs[i]), type);
  }
  return inputs;
}

Result run_step(const WiredFlow& flow, const TaskSpec& spec, ConnectedTask& task) try {
  const auto step = flow.steps.find(spec.borrowed.empty() ? spec.step : spec.borrowed);
  if (step == flow.steps.end())
    throw Error("the flow did not wire this step when it started again");
  for (const auto prepare : start_hooks()) prepare(task);
  Result result{.owner = {spec.makes_temporaries ? random_name(16) : ""}};
  const OwnerScope owner(result.owner);
  result.outputs = step->second.run(task, as_declared(flow.plan, spec, task.store()));
  task.hold_on_to(result.outputs);
  return result;
} catch (const Pruned&) {
  if (spec.borrowed.empty() && flow.plan.is_trial(*flow.plan.find_step(spec.step)))
    return {.pruned = true};
  return {.failure = Failure{Failure::Kind::exception, "threw Pruned, but is no trial"}};
} catch (const StepFailed& failed) {
  return {.failure = failed.failure()};
} catch (const ThrowSite&) {
  std::abort();
} catch (const std::bad_alloc&) {
  return {.failure =
              Failure{Failure::Kind::out_of_memory, "ran out of memory: an allocation failed"}};
} catch (const std::exception& error) {
  return {.failure = failure_from(error)};
} catch (...) {
  return {.failure =
              Failure{Failure::Kind::exception, "threw something that is no std::exception"}};
}

}  // namespace

Scalar Trial::suggest(const std::string& name, const Domain& domain) try {
  if (const auto known = domains_.find(name); known != domains_.end()) {
    if (known->second != domain) throw Error("the trial has asked for it with another range");
    return parameters_.at(name);
  }
  domain.check();
  const Scalar value = ask(name, domain);
  domains_[name] = domain;
  return parameters_[name] = value;
} catch (const Error& error) {
  throw Error(fmt::format("the hyperparameter '{}': {}", name, error.what()));
}

void Trial::report(const std::vector<double>& scores, std::optional<std::int64_t> step) {
  if (!objectives().empty() && scores.size() != objectives().size()) {
    throw Error(fmt::format("a report has {}, but the study has {}",
                            counted(scores.size(), "score"),
                            counted(objectives().size(), "objective")));
  }
  for (std::size_t i = 0; i < scores.size(); ++i) metric(report_metric_of(i), scores[i], step);
}

std::vector<Artifact> detail::with_parameters(Trial& trial, std::vector<Artifact> results) {
  if (trial.rank() > 0) return {};
  if (std::isnan(load_artifact<double>(trial.store(), results.at(0))))
    throw Error("the score is NaN");
  results.insert(results.begin() + 1, save_artifact(trial.store(), trial.parameters()));
  return results;
}

bool on_task_start(void (*prepare)(Task&)) noexcept {
  start_hooks().push_back(prepare);
  return true;
}

int work(const WiredFlow& flow, Socket& channel) {
  // As on a terminal, so that lines show at once and a crash loses none.
  static std::array<char, BUFSIZ> line_buffer;
  std::fflush(stdout);
  std::setvbuf(stdout, line_buffer.data(), _IOLBF, line_buffer.size());

  const auto frame = channel.receive();
  if (!frame) return 1;
  const auto spec = from_frame<TaskSpec>(*frame);
  ArtifactStore store(BlobStore(spec.blobs), spec.scratch);
  ConnectedTask task(spec, store, channel);
  store.mask(Secrets::from_variables(spec.facts.hidden_variables), [&](const std::string& secret,
                                                                       const std::string& file) {
    task.notice(
        file.empty()
            ? fmt::format(
                  "a value that {} stores holds the secret {}, so it gets stars in its place",
                  spec.step, secret)
            : fmt::format("{} is stored without the secret {}", file, secret));
  });
  Result result = run_step(flow, spec, task);

  std::cout.flush();
  std::fflush(nullptr);
  const int status = result.failure ? 1 : 0;
  task.finish(std::move(result));
  return status;
}

}  // namespace flowrun
