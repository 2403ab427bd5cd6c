#pragma once

#include <unordered_map>

#include "catalog/catalog.hpp"
#include "run/job.hpp"
#include "scheduler/dataflow.hpp"

namespace flowrun {

struct CodeChange {
  std::string step;
  std::string what;
};

/// Knows the code of each task of a job by its fingerprint, and how an earlier task's differs.
///
/// A step that comes `.after` another depends on what that one did, which no artifact shows. So
/// the other's code counts as its own.
class RunCode {
 public:
  RunCode(const Job& job, Catalog& catalog, ArtifactStore& store);

  /// Reads a command's files as they are now.
  Digest of_task(const Dataflow::Ready& task);

  /// What has changed, such as "pick_best changed". Nothing means that results carry over.
  std::optional<std::string> change(const std::optional<Digest>& earlier, const Digest& now);
  /// The steps that did work in that run, with code that has changed since.
  std::vector<CodeChange> changes_since(RunId run);

  /// Looks at a command's files again once it has run here. Those that it wrote leave the
  /// fingerprint. If one was edited instead, its name is given, and the task has no fingerprint.
  std::optional<std::string> check_after_attempt(NodeId step, bool succeeded,
                                                 std::optional<Digest>& fingerprint);

  const Code& at(const Digest& fingerprint) const { return codes_.at(fingerprint); }
  /// Stores copies of the code's scripts and settings, unless an ignore rule names them.
  void keep_files(Code& code);

 private:
  struct Step {
    /// Without the files that are known only once a task has its inputs.
    Digest fingerprint{};
    bool runs_command = false;
    /// The steps that it comes after.
    std::set<NodeId> after{};
    /// The scripts of its tasks so far, which count for the steps that come after it.
    std::map<std::string, std::string> sources{};
  };

  Digest add(Code code);
  const Code* find(const Digest& fingerprint);
  std::vector<std::string> words_of(const Dataflow::Ready& task);
  void add_files(Code& code, const Plan::Node& step, const std::vector<std::string>& words);
  bool is_written_by_people(const std::string& name, const Plan::Node& step) const;
  std::string name_changed_part(const Code& earlier, const Code& now) const;

  const Job* job_;
  Catalog* catalog_;
  ArtifactStore* store_;
  /// Where commands run.
  fs::path folder_;
  /// By `NodeId`.
  std::vector<Step> steps_;
  std::unordered_map<Digest, Code> codes_;
  std::map<std::pair<Digest, Digest>, std::optional<std::string>> changes_;
  /// The files that a command has left alone until its end, and so does not write.
  std::set<std::string> only_read_;
  /// The files that only some trials may name, so that one trial says nothing about them.
  std::set<std::string> guessed_;
  /// By a file's name and version. Nothing for one that is ignored.
  std::map<std::pair<std::string, std::string>, std::optional<Artifact>> copies_;
};

}  // namespace flowrun
