#include <fcntl.h>
#include <sys/file.h>

#include <atomic>
#include <csignal>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/units.hpp>

#include "backends/agent/roles.hpp"
#include "backends/backend.hpp"
#include "execution/environments.hpp"
#include "execution/gpus.hpp"
#include "execution/local_executor.hpp"
#include "execution/resources.hpp"
#include "store/logs.hpp"

namespace flowrun::hosts {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> is_terminated = false;
std::atomic<bool> is_warned_of_time_limit = false;

class JobRun {
 public:
  explicit JobRun(const JobFolder& folder)
      : folder_(folder),
        host_{folder.path().parent_path().parent_path()},
        job_(folder.read_spec()),
        runner_(make_backend(job_.backend)->make_runner("")),
        attempt_(job_.attempt),
        redactor_(Secrets::from_variables(attempt_.spec.facts.hidden_variables)) {
    streams_.fill(redactor_);
    if (is_passed_through(Stream::output))
      streams_[0] = Redactor(Secrets::from_variables(attempt_.spec.facts.secrets));
  }

  void run() {
    // A submission that reported a failure may have queued the job all the same.
    const Descriptor lock = open_file(folder_.path() / "running", O_WRONLY | O_CREAT);
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return;
    if (!catch_up()) return;
    try {
      if (acquire()) supervise();
    } catch (const std::exception& error) {
      end({.task = 0,
           .result = {.failure = Failure{
                          Failure::Kind::lost,
                          fmt::format("cannot run on {}: {}", machine_name(), error.what())}}});
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::string machine_name() const {
    return runner_->machine_name().value_or(Owner::this_process().host);
  }
  bool is_allocated() const { return !runner_->scheduler().empty(); }

  /// Reads what the job recorded when it ran before. False if it has already ended.
  bool catch_up() {
    for (std::vector<Executor::Event> events;
         !(events = folder_.read_events(written_, message_size)).empty();) {
      for (const Executor::Event& event : events) {
        if (std::holds_alternative<Executor::Ended>(event)) return false;
        if (std::holds_alternative<Executor::Began>(event)) ++earlier_starts_;
        if (const Checkpoint* last = checkpoint_in(event)) {
          attempt_.spec.facts.checkpoint = last->state;
          attempt_.spec.facts.metric_steps = last->metric_steps;
        }
        const auto* printed = std::get_if<Executor::Printed>(&event);
        if (printed && !is_passed_through(printed->stream)) log_limit_.feed(printed->bytes);
      }
    }
    folder_.cut_events(written_);
    return true;
  }

  void record(const Executor::Event& event, bool durably = false) {
    const std::string bytes = pack(event);
    folder_.append(bytes, durably);
    written_ += bytes.size();
    last_word_ = Clock::now();
  }

  /// What `exec` writes there is its result, which is never cut.
  bool is_passed_through(Stream stream) const {
    return attempt_.separate_streams && stream == Stream::output;
  }

  void record_output(Stream stream, std::string_view bytes) {
    if (is_passed_through(stream)) {
      if (!bytes.empty()) record(Executor::Printed{0, stream, std::string(bytes)});
      return;
    }
    const bool was_cut = log_limit_.is_cut();
    if (std::string kept = log_limit_.feed(bytes); !kept.empty())
      record(Executor::Printed{0, stream, std::move(kept)});
    if (was_cut || !log_limit_.is_cut()) return;
    const std::string notice = attempt_.spec.facts.name + " prints too much; its output is cut";
    record(Executor::Sent{0, {written_, Notice{notice}}});
  }

  /// Finds the cores and GPUs. False if the job was stopped first.
  bool acquire() {
    const Needs& needs = attempt_.needs;
    attempt_.spec.facts.require_gpu |= needs.gpus > 0 && !job_.allow_cpu;
    Resources resources{machine_capacity({}), {}, attempt_.spec.facts.require_gpu};
    if (is_allocated()) {
      resources.capacity = {.cpus = runner_->allocated_cores(), .memory = UINT64_MAX};
      resources.gpus =
          select_gpus(query_driver(), variable("CUDA_VISIBLE_DEVICES").value_or(""), {});
    } else if (needs.gpus > 0) {
      resources.gpus = discover_gpus();
    }
    for (const std::string& need : unmet_needs(needs, resources))
      throw Error("it asks for " + need);
    threads_ = needs.cpus == all_cpus ? resources.capacity.cpus : std::max(needs.cpus, 1);
    if (needs.gpus == 0) return true;
    if (resources.gpus.empty())
      record(Notice{"no GPU found on " + machine_name() + ", so tasks run on its CPU"});
    if (is_allocated() || resources.gpus.empty()) {
      for (const Gpu& gpu : resources.gpus) gpus_.push_back(gpu.token);
      return true;
    }

    const TaskFacts& facts = attempt_.spec.facts;
    lease_.emplace(lease_folder(), claim_for(needs, resources.gpus, facts.run + "/" + facts.name));
    if (!lease_->try_acquire())
      record(
          Executor::Waits{0, fmt::format("a GPU, behind {}", fmt::join(lease_->blockers(), ", "))});
    for (; !lease_->try_acquire(); std::this_thread::sleep_for(100ms)) {
      if (!is_terminated && !has_order_to_end()) continue;
      end({0, {.failure = Failure{Failure::Kind::cancelled, "was cancelled"}}});
      return false;
    }
    gpus_ = tokens_of(lease_->claim(), resources.gpus);
    return true;
  }

  void supervise() {
    const fs::path scratch = host_.scratch() / attempt_.job;
    fs::remove_all(scratch);
    fs::create_directories(scratch / "work");
    fs::current_path(scratch / "work");
    if (!attempt_.program.conda.empty())
      attempt_.launch.environment.merge(
          activation_of(host_.environments() / environment_id(attempt_.program.conda)));
    attempt_.locate(threads_, gpus_, {host_.blobs()}, scratch / "task");
    attempt_.launch.keep_standard_input = false;
    if (lease_) attempt_.lease = lease_->descriptor();

    attempt_.program.command.at(0) = host_.file_of(attempt_.program);
    LocalExecutor executor(this_program());
    record(Executor::Began{0, machine_name(), gpus_, attempt_.code});
    began_ = Clock::now();
    executor.start(0, attempt_);
    for (bool is_stopping = false; !has_ended_;) {
      if (!is_stopping &&
          (is_terminated || has_order_to_end() || is_orphaned() || is_out_of_time())) {
        is_stopping = true;
        executor.stop(0);
      }
      for (Executor::Event& event : executor.wait({question_ ? 5ms : 250ms})) take(executor, event);
      if (auto reply = question_ ? folder_.take_reply(question_->recorded_at) : std::nullopt) {
        reply->sequence = std::exchange(question_, std::nullopt)->sequence;
        executor.reply(0, *reply);
      }
      // A sign of life, for when the job's scheduler cannot be asked.
      if (!has_ended_ && Clock::now() - last_word_ > 30s)
        record(Executor::Printed{0, Stream::output, ""});
    }
    std::error_code ignored;
    fs::remove_all(scratch, ignored);
  }

  bool is_orphaned() const {
    const std::chrono::milliseconds limit(job_.answer_limit_milliseconds);
    return question_ && limit > 0ms && Clock::now() - question_->asked_at > limit;
  }

  bool is_out_of_time() {
    if (is_warned_of_time_limit.exchange(false) && !time_to_save_) {
      const auto elapsed = std::chrono::floor<std::chrono::seconds>(Clock::now() - began_);
      time_to_save_ = Clock::now() + runner_->time_until_saving(elapsed);
    }
    return is_out_of_time_ = time_to_save_ && Clock::now() >= *time_to_save_;
  }

  bool has_order_to_end() {
    if (Clock::now() < next_look_) return false;
    next_look_ = Clock::now() + 250ms;
    return folder_.must_stop() || folder_.must_leave();
  }

  void take(LocalExecutor& executor, Executor::Event& event) {
    if (auto* printed = std::get_if<Executor::Printed>(&event)) {
      record_output(printed->stream,
                    streams_.at(static_cast<std::size_t>(printed->stream)).feed(printed->bytes));
    } else if (auto* sent = std::get_if<Executor::Sent>(&event)) {
      take(executor, sent->message);
    } else {
      end(std::get<Executor::Ended>(event));
    }
  }

  void take(LocalExecutor& executor, Message message) {
    if (auto* notice = std::get_if<Notice>(&message.content))
      notice->text = Redactor(redactor_).finish(notice->text);
    // The message's offset in the events is a number that no other start of this job has used.
    const Question question{std::exchange(message.sequence, written_), written_};
    const auto* checkpoint = std::get_if<Checkpoint>(&message.content);
    record(Executor::Sent{0, message}, checkpoint != nullptr);
    if (checkpoint) {
      executor.reply(0, {question.sequence});
      has_got_further_ = checkpoint->state != attempt_.spec.facts.checkpoint;
    }
    if (std::holds_alternative<AskValue>(message.content) ||
        std::holds_alternative<AskToPrune>(message.content))
      question_ = question;
  }

  void end(Executor::Ended ended) {
    has_ended_ = true;
    record_output(Stream::output, streams_[0].finish());
    record_output(Stream::errors, streams_[1].finish());
    record(Executor::Printed{0, Stream::errors, log_limit_.finish()});
    if (auto& failure = ended.result.failure) {
      failure->cause = Redactor(redactor_).finish(failure->cause);
      if (!folder_.must_stop()) failure = explain(*failure);
      if (!failure) return;
    }
    ended.seconds = Seconds(Clock::now() - began_).count();
    lease_.reset();
    record(ended, true);
  }

  /// Gives nothing if the job may run again, or only its scheduler knows why it ended.
  std::optional<Failure> explain(const Failure& failure) {
    using enum Failure::Kind;
    if (folder_.must_leave())
      return Failure{preempted, "was stopped, since its machine was about to end"};
    // A scheduler, or a shutdown, signals all of a job's processes, and the task's may die first.
    if (!is_terminated && (is_allocated() || failure.kind == signal))
      std::this_thread::sleep_for(200ms);
    if (is_terminated) return std::nullopt;
    if (is_orphaned()) return Failure{lost, "got no answer from flowrun in time"};
    if (!is_out_of_time_) return failure;

    const std::string cause = fmt::format("reached {}'s time limit", runner_->scheduler());
    if (!has_got_further_) return Failure{timeout, cause + ", and saved nothing new to go on from"};
    if (earlier_starts_ >= Scheduler::most_free_preemptions)
      return Failure{timeout, cause + " too many times"};
    record(Notice{fmt::format("{} {}, and is queued again ({} of at most {} times)",
                              attempt_.spec.facts.name, cause, earlier_starts_ + 1,
                              Scheduler::most_free_preemptions)},
           true);
    // If the scheduler refuses, the coordinator submits the job again.
    return runner_->requeue() ? std::nullopt : std::optional(Failure{preempted, cause});
  }

  struct Question {
    /// The worker's own number for it.
    std::uint64_t sequence;
    std::uint64_t recorded_at;
    Clock::time_point asked_at = Clock::now();
  };

  JobFolder folder_;
  HostFolder host_;
  JobSpec job_;
  std::unique_ptr<JobRunner> runner_;
  Executor::Attempt attempt_;
  Redactor redactor_;
  std::array<Redactor, 2> streams_;
  /// With room for the notes and the end, so that the coordinator has nothing more to cut.
  LogLimit log_limit_{limits::log_size - (2 * LogLimit::end_size)};

  int threads_ = 1;
  std::vector<std::string> gpus_;
  std::optional<Lease> lease_;
  std::uint64_t written_ = 0;
  std::optional<Question> question_;
  bool has_ended_ = false;
  int earlier_starts_ = 0;
  /// Whether it has saved a checkpoint other than the one that it began with.
  bool has_got_further_ = false;
  std::optional<Clock::time_point> time_to_save_;
  bool is_out_of_time_ = false;
  Clock::time_point began_ = Clock::now();
  Clock::time_point last_word_;
  Clock::time_point next_look_;
};

}  // namespace

void run_job(const JobFolder& folder) {
  std::signal(SIGTERM, [](int) { is_terminated = true; });
  std::signal(SIGUSR1, [](int) { is_warned_of_time_limit = true; });
  JobRun(folder).run();
}

}  // namespace flowrun::hosts
