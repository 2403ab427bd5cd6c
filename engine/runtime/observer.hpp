#pragma once

#include <set>

#include <flowrun/support/user.hpp>

#include "execution/executor.hpp"
#include "runtime/run_spec.hpp"
#include "runtime/studies.hpp"

namespace flowrun {

/// The front end's side of a run. All calls come from the thread that started the run, and none
/// after `created` may wait.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  /// How often the user has asked to stop. The second time, tasks get no grace.
  virtual int interrupts() { return 0; }
  /// Whether nobody takes the run's result any more, which cancels the run.
  virtual bool is_cut_off() const { return false; }
  /// While this returns true, tasks' output is left unread, which holds up tasks that print.
  virtual bool is_behind() { return false; }

  /// Whole lines for the user, about no task in particular.
  virtual void told(std::string_view text) { tell_on_standard_error(text); }
  /// The request is sound, and the run is about to be stored.
  virtual void prepared() {}
  /// The run has its number.
  virtual void created(const RunSpec& /*spec*/, const StoreFolder& /*store*/) {}

  virtual void appeared(const std::string& /*step*/) {}
  /// `reason` completes "it waits for ...".
  virtual void waiting(const TaskRecord& /*task*/, const std::string& /*reason*/) {}
  virtual void started(const TaskRecord& /*task*/, const AttemptRecord& /*attempt*/) {}
  virtual void printed(const TaskRecord& /*task*/, Stream /*stream*/, std::string_view /*bytes*/) {}
  virtual void progressed(const TaskRecord& /*task*/, const Progress& /*progress*/) {}
  virtual void attempt_ended(const TaskRecord& /*task*/) {}
  virtual void retrying(const TaskRecord& /*task*/, const AttemptRecord& /*failed*/,
                        std::chrono::milliseconds /*delay*/) {}
  /// Called once the task's status is durable. `last` is its last attempt in this run, if any.
  virtual void settled(const TaskRecord& /*task*/, const std::optional<AttemptRecord>& /*last*/) {}
  /// Called after each trial of the study.
  virtual void studied(const StudyProgress& /*study*/) {}
  /// Called at least ten times a second.
  virtual void tick() {}

  /// Tells each thing once, however many tasks give cause.
  void notice(const std::string& text) {
    if (noticed_.insert(text).second) told("flowrun: " + text + "\n");
  }

 private:
  std::set<std::string> noticed_;
};

}  // namespace flowrun
