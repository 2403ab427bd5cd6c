#pragma once

#include <map>

#include <flowrun/task.hpp>

namespace flowrun::testing {

/// A task that only remembers what it is told.
class FakeTask final : public Task {
 public:
  explicit FakeTask(ArtifactStore& artifacts, TaskFacts facts = {})
      : Task(std::move(facts), artifacts) {}

  std::map<std::string, std::vector<double>> metrics;
  std::vector<std::uint64_t> reported_progress;
  std::uint64_t reported_total = 0;
  std::vector<std::string> notices;
  std::vector<Artifact> checkpoints;
  std::map<std::string, Artifact> kept;

  /// It is told to stop when it has asked so many times.
  std::size_t patience = SIZE_MAX;

  bool stopping() override { return patience-- == 0; }
  void keep_artifact(const std::string& name, const Artifact& artifact) override {
    kept[name] = artifact;
  }

 private:
  void report_metric(const std::string& series, double value,
                     std::optional<std::int64_t> /*step*/) override {
    metrics[series].push_back(value);
  }
  void report_progress(std::uint64_t done, std::uint64_t total,
                       std::string_view /*unit*/) override {
    reported_progress.push_back(done);
    reported_total = total;
  }
  void report_notice(const std::string& text) override { notices.push_back(text); }
  void commit_checkpoint(const Artifact& artifact) override { checkpoints.push_back(artifact); }
};

}  // namespace flowrun::testing
