#include "running/display.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "console.hpp"
#include "inspecting/trial_table.hpp"
#include "plan/graph.hpp"

namespace flowrun::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_tasks_with_lines = 50;
constexpr std::size_t most_live_lines = 12;

bool output_and_errors_meet() {
  struct stat output{};
  struct stat errors{};
  return ::fstat(STDOUT_FILENO, &output) == 0 && ::fstat(STDERR_FILENO, &errors) == 0 &&
         output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Display::Display(const Job& job, bool keep_output_clear)
    : run_(job.run.name()),
      pass_through_(job.pass_through),
      keep_output_clear_(keep_output_clear),
      live_(!pass_through_ && ::isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb"),
      shared_(keep_output_clear || output_and_errors_meet()),
      unlabelled_steps_(solitary_steps(job.plan)),
      relay_([this](std::string_view bytes) { write_output(bytes); }),
      next_report_(Clock::now() + (live_ ? 0s : 5s)),
      report_period_(5s) {
  if (!pass_through_ && !job.run.resumed_from) say(run_ + " started");
}

void Display::say(const std::string& line) {
  erase_live_lines();
  if (shared_) relay_.end_line();
  tell(line + "\n");
}

void Display::close() {
  erase_live_lines();
  relay_.end_line();
}

void Display::appeared(const TaskRecord& task) {
  ++tasks_by_step_[task.step()];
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
  running_[task.location.task] = {task.name + where, Clock::now(), {}};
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
    tell(bytes);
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

void Display::notice(const std::string& text) { say("flowrun: " + text); }

void Display::tick() {
  relay_.release_stale();
  if (pass_through_ || Clock::now() < next_report_) return;
  if (live_) {
    next_report_ = Clock::now() + 100ms;
    draw_live_lines();
  } else {  // Ever more rarely, so that a week's log stays readable.
    report_period_ = std::min<Clock::duration>(report_period_ * 3 / 2, 10min);
    next_report_ = Clock::now() + report_period_;
    print_progress_lines();
  }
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
    const auto& best = tally_.studies.at(name).best;
    lines.push_back(fmt::format("{}: {}{}", name, best ? "best " + brief(best->score) + ", " : "",
                                meter.describe(live_)));
  }
  return lines;
}

void Display::write_output(std::string_view bytes) {
  erase_live_lines();
  try {
    if (!output_closed_) keep_output_clear_ ? tell(bytes) : print(bytes);
  } catch (const Error&) {  // The run is worth more than its reader, and the logs have it all.
    output_closed_ = true;
  }
}

void Display::erase_live_lines() {
  if (live_lines_ > 0) tell(fmt::format("\r\x1b[{}A\x1b[J", std::exchange(live_lines_, 0)));
}

void Display::draw_live_lines() {
  // A task's own progress bar has the line for as long as it keeps drawing.
  if (const auto open = relay_.open_line(); open && shared_) {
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
    add_line(fmt::format("  {}  {}", task.name,
                         progress.empty() ? format_duration(Clock::now() - task.since) : progress));
  }
  std::ranges::for_each(study_lines(), add_line);
  add_line(overall());
  tell(text + "\x1b[J");
}

void Display::print_progress_lines() {
  for (const Running& task : std::views::values(running_) | std::views::take(most_live_lines)) {
    const std::string progress = task.meter.describe(false);
    if (!progress.empty() && Clock::now() - task.since > 2s)
      say(task.name + ": " + one_line(progress));
  }
  for (const std::string& line : study_lines()) say(line);
  if (tally_.known > most_tasks_with_lines && study_meters_.empty()) say(overall());
}

}  // namespace flowrun::cli
