#pragma once

#include <chrono>

#include "catalog/records.hpp"
#include "executors/executor.hpp"
#include "run/studies.hpp"

namespace flowrun {

/// Is told what happens in a run, to show it.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  virtual void appeared(const TaskRecord& /*task*/) {}
  /// `reason` completes "it waits for ...".
  virtual void waiting(const TaskRecord& /*task*/, const std::string& /*reason*/) {}
  virtual void started(const TaskRecord& /*task*/, const AttemptRecord& /*attempt*/) {}
  virtual void printed(const TaskRecord& /*task*/, Stream /*stream*/, std::string_view /*bytes*/) {}
  virtual void progressed(const TaskRecord& /*task*/, const Progress& /*progress*/) {}
  virtual void attempt_ended(const TaskRecord& /*task*/) {}
  virtual void retrying(const TaskRecord& /*task*/, const AttemptRecord& /*failed*/,
                        std::chrono::milliseconds /*delay*/) {}
  /// Only once the catalog holds it durably. `last` is its last attempt in this run, if any.
  virtual void settled(const TaskRecord& /*task*/, const std::optional<AttemptRecord>& /*last*/) {}
  /// After each of its trials.
  virtual void studied(const StudyProgress& /*study*/) {}
  virtual void notice(const std::string& /*text*/) {}
  /// At least ten times a second.
  virtual void tick() {}
};

}  // namespace flowrun
