#pragma once

#include "run/job.hpp"
#include "run/observer.hpp"
#include "running/output_relay.hpp"
#include "running/progress_meter.hpp"
#include "running/summary.hpp"

namespace flowrun::cli {

/// Shows a run as it goes. On a terminal, running tasks have live lines below all other output;
/// anywhere else there are only plain lines.
class Display final : public RunObserver {
 public:
  /// With `keep_output_clear`, tasks' output goes to standard error.
  Display(const Job& job, bool keep_output_clear);
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;
  ~Display() override { erase_live_lines(); }

  void say(const std::string& line);
  /// Leaves the terminal ready for other output.
  void close();
  const Tally& tally() const { return tally_; }
  bool has_lost_its_reader() const { return output_closed_; }

  void appeared(const TaskRecord& task) override;
  void waiting(const TaskRecord& task, const std::string& reason) override;
  void started(const TaskRecord& task, const AttemptRecord& attempt) override;
  void printed(const TaskRecord& task, Stream stream, std::string_view bytes) override;
  void progressed(const TaskRecord& task, const Progress& progress) override;
  void attempt_ended(const TaskRecord& task) override;
  void retrying(const TaskRecord& task, const AttemptRecord& failed,
                std::chrono::milliseconds delay) override;
  void settled(const TaskRecord& task, const std::optional<AttemptRecord>& last) override;
  void studied(const StudyProgress& study) override;
  void notice(const std::string& text) override;
  void tick() override;

 private:
  using Clock = std::chrono::steady_clock;

  struct Running {
    std::string name;
    Clock::time_point since;
    ProgressMeter meter;
  };

  /// Whether its routine events are worth a line: those of a wide foreach or a study are not.
  bool is_worth_a_line(const TaskRecord& task) const;
  std::string overall() const;
  /// One for each study under way.
  std::vector<std::string> study_lines() const;
  void write_output(std::string_view bytes);
  void erase_live_lines();
  void draw_live_lines();
  void print_progress_lines();

  std::string run_;
  bool pass_through_;
  bool keep_output_clear_;
  bool live_;
  /// Whether tasks' output and our own lines end up in the same place.
  bool shared_;
  std::set<std::string> unlabelled_steps_;

  OutputRelay relay_;
  bool output_closed_ = false;
  std::map<TaskId, Running> running_;
  std::map<std::string, std::size_t> tasks_by_step_;
  std::map<std::string, ProgressMeter> study_meters_;
  Tally tally_;
  std::size_t live_lines_ = 0;
  Clock::time_point next_report_;
  Clock::duration report_period_;
};

}  // namespace flowrun::cli
