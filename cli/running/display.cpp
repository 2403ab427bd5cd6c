#include "running/display.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "console.hpp"
#include "inspecting/trial_table.hpp"
#include "model/graph.hpp"

namespace flowrun::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_tasks_with_lines = 50;
constexpr std::size_t most_live_lines = 12;
/// Of tasks' output that a reader has not taken. The logs have what is skipped beyond it.
constexpr std::uint64_t largest_backlog = 32_MiB;

bool is_in_background() {
  const int foreground = ::tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

void Tally::add(const TaskRecord& settled) {
  if (settled.status == Status::succeeded) ++(settled.reused() ? reused : ran);
  if (settled.status == Status::skipped) ++skipped;
  if (settled.status == Status::pruned) ++pruned;
  if (settled.status == Status::failed && settled.trial) failed_trial = settled;
  if (settled.status == Status::cancelled) ++cancelled;
  if (settled.status == Status::failed && settled.caught) ++caught;
  if (settled.status == Status::failed && !settled.caught) failed.push_back(settled);
  if (settled.older_code) from_older_code.push_back(settled.name);
}

Display::Display(bool json, std::string run_id_file, Detachment& detachment)
    : json_(json),
      run_id_file_(std::move(run_id_file)),
      detachment_(&detachment),
      relay_([this](std::string_view bytes) { write_output(bytes); }) {}

Display::~Display() {
  erase_live_lines();
  for (const auto& outlet : {output_, errors_}) {
    if (outlet) outlet->drain([] { return true; });
  }
}

void Display::prepared() {
  catch_interrupts();
  outlive_terminal();
}

void Display::created(const RunSpec& spec, const StoreFolder& store) {
  run_ = spec.run.name();
  if (!run_id_file_.empty()) write_file(run_id_file_, std::to_string(spec.run.number));
  // A flowrun that one of the tasks starts finds the file taken.
  if (const auto file = variable(run_file_variable); file && !fs::exists(*file))
    write_file(*file, run_);
  if (detachment_->wanted()) {
    print(json_ ? Document{{"run", run_}, {"status", "running"}}.dump() + "\n" : run_ + "\n");
    say("Follow it with: " + command_to_type("logs -f " + run_));
    detachment_->complete(store.coordinator_log(spec.run.id));
  }
  errors_ = std::make_shared<Outlet>(STDERR_FILENO);
  output_ = output_and_errors_meet() ? errors_ : std::make_shared<Outlet>(STDOUT_FILENO);
  for_tasks_ = (json_ ? errors_ : output_).get();
  progress_file_.emplace(store.progress(spec.run.id));
  pass_through_ = spec.pass_through;
  live_ = !pass_through_ && ::isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb";
  unlabelled_steps_ = solitary_steps(spec.plan);
  next_report_ = Clock::now() + (live_ ? 0s : 5s);
  if (!pass_through_ && !spec.run.resumed_from) say(run_ + " started");
}

bool Display::close(const RunRecord& run, std::string_view summary, std::string_view json) {
  relay_.end_line();
  admit_skipping();
  output_->drain([] { return true; });
  told(summary);
  output_->write(json);
  const auto may_give_up = [&] { return run.status == Status::cancelled || interrupt_count() > 0; };
  output_->drain(may_give_up);
  if (json.empty() && output_->is_broken() && !output_->has_lost_its_reader())
    say("flowrun: " + output_->fault());
  errors_->drain(may_give_up);
  if (!json.empty() && output_->is_broken()) throw Error(output_->fault());
  return output_->backlog() == 0;
}

bool Display::is_cut_off() const {
  return pass_through_ && for_tasks_->is_broken() &&
         !(for_tasks_->has_lost_its_reader() && has_lost_terminal());
}

// A slow reader gets everything. A stuck reader holds up only a command, as any pipe would.
bool Display::is_behind() {
  return std::ranges::any_of(std::array{for_tasks_, errors_.get()}, [&](const Outlet* outlet) {
    return outlet->backlog() > 1_MiB && (pass_through_ || !outlet->is_stuck());
  });
}

void Display::told(std::string_view text) {
  if (!errors_) {
    RunObserver::told(text);
    return;
  }
  erase_live_lines();
  if (for_tasks_ == errors_.get()) relay_.end_line();
  errors_->write(text);
}

void Display::appeared(const std::string& step) {
  ++tasks_by_step_[step];
  ++tally_.known;
}

void Display::waiting(const TaskRecord& task, const std::string& reason) {
  if (pass_through_ || tasks_by_step_.at(task.step()) <= most_tasks_with_lines)
    say(fmt::format("{} waits for {}", task.name, reason));
}

void Display::started(const TaskRecord& task, const AttemptRecord& attempt) {
  const bool is_queued = !attempt.job.empty() && attempt.machine.empty();
  std::string where = attempt.machine;
  if (!attempt.devices.empty())
    where += fmt::format("{}GPU {}", where.empty() ? "" : ", ", fmt::join(attempt.devices, ","));
  if (!where.empty()) where = " on " + where;
  if (is_queued) where = " queued for " + attempt.executor;
  running_[task.location.task] = {task.name, where, Clock::now(), {}};
  if (live_ || !is_worth_a_line(task)) return;
  say(fmt::format("{}{}{}{}", task.name, is_queued ? "" : " started", where,
                  task.checkpoint && !is_queued ? " from its checkpoint" : ""));
}

void Display::printed(const TaskRecord& task, Stream stream, std::string_view bytes) {
  if (!pass_through_) {
    relay_.add(task.name, unlabelled_steps_.contains(task.name) ? "" : "[" + task.name + "] ",
               bytes);
  } else if (stream == Stream::output) {
    write_output(bytes);
  } else {
    errors_->write(bytes);
  }
}

void Display::progressed(const TaskRecord& task, const Progress& progress) {
  running_[task.location.task].meter.update(progress, Clock::now());
}

void Display::attempt_ended(const TaskRecord& task) {
  relay_.release(task.name);
  running_.erase(task.location.task);
}

void Display::retrying(const TaskRecord& task, const AttemptRecord& failed,
                       std::chrono::milliseconds delay) {
  say(fmt::format("{} {}; attempt {} starts in {}", task.name, failed.failure->cause,
                  failed.number + 1, format_duration(delay)));
}

void Display::settled(const TaskRecord& task, const std::optional<AttemptRecord>& last) {
  tally_.add(task);
  if (task.status == Status::failed && last && !pass_through_) {
    say(fmt::format("{} {}{}", task.name, last->failure->cause,
                    task.caught && !task.trial ? " (caught)" : ""));
  } else if (task.status == Status::succeeded && last && is_worth_a_line(task)) {
    say(fmt::format("{} succeeded in {}", task.name,
                    format_duration(Seconds(*last->finished - last->started))));
  } else if (is_worth_a_line(task)) {
    say(fmt::format("{} {}", task.name, task.reused() ? "reused" : name_of(task.status)));
  }
}

void Display::studied(const StudyProgress& study) {
  StudyProgress& known = tally_.studies[study.name];
  const auto& best = study.best;
  const bool improved = best && (!known.best || known.best->number != best->number);
  known = study;
  ProgressMeter& meter = study_meters_[study.name];
  // Trials that are reused take no time, so they must not count in the rate.
  if (study.ended() == study.reused) meter = {};
  meter.update({study.ended(), study.limit, "trials"}, Clock::now());
  if (study.is_over) study_meters_.erase(study.name);
  if (!improved || study.ended() == study.reused) return;
  say(fmt::format("{}.{} is the best so far: {} with {}", study.name, best->number,
                  brief(best->score), describe_point(best->parameters)));
}

void Display::tick() {
  relay_.release_stale();
  publish_progress();
  if (pass_through_ || Clock::now() < next_report_ || errors_->is_stuck()) return;
  if (live_) {
    next_report_ = Clock::now() + 100ms;
    if (is_in_background()) {
      live_lines_ = 0;  // The shell has written below them.
    } else {
      draw_live_lines();
    }
  } else {  // Ever more rarely, so that a week's log stays readable.
    report_period_ = std::min<Clock::duration>(report_period_ * 3 / 2, 10min);
    next_report_ = Clock::now() + report_period_;
    print_progress_lines();
  }
}

void Display::publish_progress() {
  if (!progress_file_ || !progress_file_->is_due()) return;
  ProgressFile::Meters meters = study_meters_;
  for (const Running& task : std::views::values(running_)) meters[task.name] = task.meter;
  progress_file_->update(meters);
}

bool Display::is_worth_a_line(const TaskRecord& task) const {
  return !pass_through_ && !task.trial && tasks_by_step_.at(task.step()) <= most_tasks_with_lines;
}

std::string Display::overall() const {
  return fmt::format("{}: {} of {} done, {} running", run_, tally_.settled(),
                     counted(tally_.known, "task"), running_.size());
}

std::vector<std::string> Display::study_lines() const {
  std::vector<std::string> lines;
  for (const auto& [name, meter] : study_meters_ | std::views::take(most_live_lines)) {
    const StudyProgress& study = tally_.studies.at(name);
    std::string found = study.best ? "best " + brief(study.best->score) + ", " : "";
    if (study.front) found = fmt::format("{} on the front, ", *study.front);
    lines.push_back(fmt::format("{}: {}{}", name, found, meter.describe(live_)));
  }
  return lines;
}

void Display::write_output(std::string_view bytes) {
  if (!pass_through_ && for_tasks_->backlog() > largest_backlog && for_tasks_->is_stuck()) {
    skipped_bytes_ += bytes.size();
    return;
  }
  admit_skipping();
  erase_live_lines();
  for_tasks_->write(bytes);
}

void Display::admit_skipping() {
  if (skipped_bytes_ == 0) return;
  for_tasks_->write(fmt::format("\n[flowrun: {} of output was not read in time; see {}]\n",
                                format_size(std::exchange(skipped_bytes_, 0)),
                                command_to_type("logs " + run_)));
}

void Display::erase_live_lines() {
  if (live_lines_ > 0)
    errors_->write(fmt::format("\r\x1b[{}A\x1b[J", std::exchange(live_lines_, 0)));
}

void Display::draw_live_lines() {
  // A task's own progress bar has the line for as long as it keeps drawing.
  if (const auto open = relay_.open_line(); open && for_tasks_ == errors_.get()) {
    if (Clock::now() - *open < 2s) return;
    relay_.end_line();
  }
  const std::size_t width = terminal_width() - 1;
  std::string text = live_lines_ > 0 ? fmt::format("\r\x1b[{}A", live_lines_) : "";
  live_lines_ = 0;
  const auto add_line = [&](const std::string& line) {
    text += one_line(line, width) + "\x1b[K\n";
    ++live_lines_;
  };
  for (const Running& task : std::views::values(running_) | std::views::take(most_live_lines)) {
    const std::string progress = task.meter.describe(true);
    add_line(fmt::format("  {}  {}", task.name + task.where,
                         progress.empty() ? format_duration(Clock::now() - task.since) : progress));
  }
  std::ranges::for_each(study_lines(), add_line);
  add_line(overall());
  errors_->write(text + "\x1b[J");
}

void Display::print_progress_lines() {
  for (const Running& task : std::views::values(running_) | std::views::take(most_live_lines)) {
    const std::string progress = task.meter.describe(false);
    if (!progress.empty() && Clock::now() - task.since > 2s)
      say(task.name + task.where + ": " + one_line(progress));
  }
  for (const std::string& line : study_lines()) say(line);
  if (tally_.known > most_tasks_with_lines && study_meters_.empty()) say(overall());
}

}  // namespace flowrun::cli
