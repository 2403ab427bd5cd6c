#pragma once

#include <unordered_map>

#include "core/dataflow.hpp"
#include "runtime/run_spec.hpp"
#include "store/catalog.hpp"

namespace flowrun {

struct CodeChange {
  std::string step;
  std::string what;
};

/// Knows the code of each task of a run by its fingerprint, and how an earlier task's differs.
///
/// A step that comes `.after` another depends on what that one did, which no artifact shows. So
/// the other's code counts as its own.
class RunCode {
 public:
  RunCode(const RunSpec& spec, Catalog& catalog, ArtifactStore& store);

  /// Reads a command's files as they are now.
  Digest of_task(const Dataflow::Ready& task);

  /// What has changed, such as "pick_best changed". Nothing means that results carry over.
  std::optional<std::string> change(const std::optional<Digest>& earlier, const Digest& now);
  /// The steps that did work in that run, with code that has changed since.
  std::vector<CodeChange> changes_since(RunId run);

  const std::set<std::string>& guessed_files() const { return guessed_; }
  const Code& at(const Digest& fingerprint) const { return codes_.at(fingerprint); }
  /// Stores copies of the code's scripts and settings, unless an ignore rule names them.
  void keep_files(Code& code);
  /// Stores copies of the flow's own source files, named from the folder that holds them all. No
  /// task has the code that this gives.
  Code keep_sources() const;

 private:
  struct Step {
    /// Leaves out the files that are known only once a task has its inputs.
    Digest fingerprint{};
    bool runs_command = false;
    /// The steps that this step comes `.after`.
    std::set<NodeId> after{};
    /// The scripts of its tasks so far, which count for the steps that come after it.
    std::map<std::string, std::string> sources{};
  };

  Digest add(Code code);
  const Code* find(const Digest& fingerprint);
  std::vector<std::string> words_of(const Dataflow::Ready& task);
  void add_files(Code& code, const Plan::Node& step, const std::vector<std::string>& words);
  std::string name_changed_part(const Code& earlier, const Code& now) const;

  const RunSpec* spec_;
  Catalog* catalog_;
  ArtifactStore* store_;
  fs::path folder_;
  /// Indexed by `NodeId`.
  std::vector<Step> steps_;
  std::unordered_map<Digest, Code> codes_;
  std::map<std::pair<Digest, Digest>, std::optional<std::string>> changes_;
  /// The files that only some trials may name, so that one trial says nothing about them.
  std::set<std::string> guessed_;
  /// Stored copies, keyed by a file's name and version. An ignored file has none.
  std::map<std::pair<std::string, std::string>, std::optional<Artifact>> copies_;
};

/// Looks at a command's files again once it has run on this machine.
class EditWatch {
 public:
  /// What a task's command began with.
  struct Before {
    Code code;
    std::set<std::string> guessed_files;
  };
  struct After {
    /// The command's code, without the files that the command wrote.
    Code code;
    /// A file that someone edited meanwhile. It is then not known which code ran.
    std::optional<std::string> edited{};
  };

  explicit EditWatch(const RunSpec& spec) : spec_(&spec) {}

  After check(const Before& before, bool is_trial, bool succeeded);

 private:
  const RunSpec* spec_;
  /// The files that a command has left alone until its end, and so does not write.
  std::set<std::string> only_read_;
};

/// What `resume` says before it starts: which steps have changed, and what becomes of their work.
std::string describe_changes(const std::vector<CodeChange>& changes, const RunRecord& resumed,
                             const RunSpec& spec);

}  // namespace flowrun
