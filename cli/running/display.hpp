#pragma once

#include "running/output.hpp"
#include "running/progress_file.hpp"
#include "running/signals.hpp"
#include "runtime/observer.hpp"
#include "runtime/run_spec.hpp"

namespace flowrun::cli {

/// What became of a run's tasks.
struct Tally {
  std::size_t known = 0;
  std::size_t ran = 0;
  std::size_t reused = 0;
  std::size_t skipped = 0;
  std::size_t pruned = 0;
  std::size_t cancelled = 0;
  std::size_t caught = 0;
  /// The failed tasks whose failures were not caught.
  std::vector<TaskRecord> failed;
  /// The last trial that failed, to explain a study in which all trials failed.
  std::optional<TaskRecord> failed_trial;
  std::map<std::string, StudyProgress> studies;
  /// The names of the tasks whose results are marked as being from older code.
  std::vector<std::string> from_older_code;

  void add(const TaskRecord& settled);
  std::size_t settled() const {
    return ran + reused + skipped + pruned + cancelled + caught + failed.size();
  }
};

/// Shows a run as it goes. On a terminal, running tasks have live lines below all other output;
/// anywhere else there are only plain lines.
class Display final : public RunObserver {
 public:
  /// With `json`, standard output is kept for the JSON, and tasks' output goes to standard error.
  Display(bool json, std::string run_id_file, Detachment& detachment);
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;
  ~Display() override;

  /// Prints the summary and JSON, and waits for their readers, unless stuck after a cancel.
  /// Tells whether standard output has taken everything.
  bool close(const RunRecord& run, std::string_view summary, std::string_view json);

  const Tally& tally() const { return tally_; }
  /// Whether a command in a pipe has lost its reader. It then ends, as it would without flowrun.
  bool is_cut_off() const override;

  int interrupts() override { return interrupt_count(); }
  bool is_behind() override;
  void told(std::string_view text) override;
  void prepared() override;
  void created(const RunSpec& spec, const StoreFolder& store) override;
  void appeared(const std::string& step) override;
  void waiting(const TaskRecord& task, const std::string& reason) override;
  void started(const TaskRecord& task, const AttemptRecord& attempt) override;
  void printed(const TaskRecord& task, Stream stream, std::string_view bytes) override;
  void progressed(const TaskRecord& task, const Progress& progress) override;
  void attempt_ended(const TaskRecord& task) override;
  void retrying(const TaskRecord& task, const AttemptRecord& failed,
                std::chrono::milliseconds delay) override;
  void settled(const TaskRecord& task, const std::optional<AttemptRecord>& last) override;
  void studied(const StudyProgress& study) override;
  void tick() override;

 private:
  using Clock = std::chrono::steady_clock;

  struct Running {
    std::string name;
    /// Such as " on GPU 0".
    std::string where;
    Clock::time_point since;
    ProgressMeter meter;
  };

  /// Whether a task's routine events get a line. Tasks of a wide foreach or a study get none.
  bool is_worth_a_line(const TaskRecord& task) const;
  std::string overall() const;
  std::vector<std::string> study_lines() const;
  void say(const std::string& line) { told(line + "\n"); }
  void admit_skipping();
  void write_output(std::string_view bytes);
  void erase_live_lines();
  void draw_live_lines();
  void print_progress_lines();
  void publish_progress();

  std::string run_;
  bool json_;
  std::string run_id_file_;
  Detachment* detachment_;
  bool pass_through_ = false;
  bool live_ = false;
  /// The outlets exist once the run does. They are one outlet if both streams end up in one place.
  std::shared_ptr<Outlet> errors_;
  std::shared_ptr<Outlet> output_;
  /// Where tasks' output goes: `errors_` or `output_`.
  Outlet* for_tasks_ = nullptr;
  std::set<std::string> unlabelled_steps_;

  OutputRelay relay_;
  /// How much of the tasks' output was dropped because its reader was too far behind.
  std::uint64_t skipped_bytes_ = 0;
  std::map<TaskId, Running> running_;
  std::map<std::string, std::size_t> tasks_by_step_;
  std::map<std::string, ProgressMeter> study_meters_;
  std::optional<ProgressFile> progress_file_;
  Tally tally_;
  std::size_t live_lines_ = 0;
  Clock::time_point next_report_;
  Clock::duration report_period_ = std::chrono::seconds(5);
};

}  // namespace flowrun::cli
