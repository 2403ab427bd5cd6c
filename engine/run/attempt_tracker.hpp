#pragma once

#include "run/attempts.hpp"
#include "run/coordinator.hpp"
#include "run/notices.hpp"
#include "run/open_tasks.hpp"

namespace flowrun {

/// Starts attempts on their executors, records all that those report, and answers the workers.
class AttemptTracker {
 public:
  /// Each local attempt gets a folder under `scratch`.
  AttemptTracker(const Job& job, RunContext context, Studies& studies, Recorder& recorder,
                 Notices& notices, fs::path scratch);

  /// `lease` is a descriptor to keep open while its processes live, or -1.
  void start(OpenTask& task, const Grant& grant, int lease);
  void stop(const OpenTask& task) const;

  void handle(OpenTask& task, const Executor::Placed& event);
  void handle(const OpenTask& task, const Executor::Waits& event) const;
  void handle(OpenTask& task, const Executor::Began& event);
  void handle(OpenTask& task, const Executor::Printed& event);
  void handle(OpenTask& task, const Executor::Sent& event);
  /// Gives the kind of its failure, if it failed.
  std::optional<Failure::Kind> end(OpenTask& task, Executor::Ended& event);

  /// Call it before waiting for the executors again, which hands placed jobs over.
  void commit_placements();

 private:
  const Plan::Node& step_of(const OpenTask& task) const { return job_->plan.nodes[task.step]; }
  Executor& executor_of(const OpenTask& task) const;
  void print(OpenTask& task, Stream stream, std::string_view bytes, bool is_end);

  const Job* job_;
  RunContext context_;
  Studies* studies_;
  Recorder* recorder_;
  Notices* notices_;
  fs::path scratch_;
  bool has_placed_ = false;
};

}  // namespace flowrun
