#pragma once

#include <chrono>
#include <map>
#include <set>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/task.hpp>

namespace flowrun {

/// The files and folders that a command writes. They are its task's checkpoint: they are saved
/// while it runs and when it fails, and put back before the next attempt.
class Outputs {
 public:
  struct Place {
    /// The name of the artifact that the output is kept as.
    std::string name;
    fs::path path;
    /// If false, the path outlives the attempt, and other programs may change what is there.
    bool is_private = true;
  };

  /// Puts back what an earlier attempt saved. What has changed since `began`, in seconds since
  /// 1970, also counts as written by an earlier attempt.
  Outputs(Task& task, const std::vector<Place>& places, std::optional<double> began = {});
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;
  /// Saves the outputs if an exception is ending the step.
  ~Outputs();

  std::vector<fs::path> paths() const;
  bool is_save_due() const { return !outputs_.empty() && Clock::now() >= next_save_; }
  /// For while the command runs. It saves nothing, and is due again soon, if one of the `writers`
  /// is in the middle of a file: a torn file must not replace a whole one.
  void try_to_save(const std::vector<int>& writers);
  /// If the command may have been killed, a file that it has cut short does not replace the
  /// version that was saved.
  void note_killed(bool is_killed) { is_killed_ = is_killed; }
  /// Keeps the outputs of a command that succeeded. Returns the paths that it has not written.
  std::vector<std::string> keep();

 private:
  using Clock = std::chrono::steady_clock;

  /// Differs once a file has been written to.
  struct Stamp {
    double changed = 0;
    double modified = 0;
    std::uint64_t size = 0;

    static Stamp of(const fs::path& path);
    bool operator==(const Stamp&) const = default;
  };
  using Stamps = std::map<fs::path, Stamp>;
  using StoredFiles = std::map<fs::path, std::pair<Stamp, Artifact>>;

  struct Output {
    Place place;
    /// The files as the attempt found them. Empty if they were the work of an earlier attempt.
    Stamps before;
  };

  static Stamps stamps_at(const fs::path& path);
  static bool has_changed_since(const Stamps& stamps, double time);
  Stamps all_stamps() const;
  /// The files open for writing, if all have been open long enough to count as logs; else nothing.
  std::optional<std::set<fs::path>> logs_among(const Stamps& stamps,
                                               const std::vector<int>& writers);
  std::uint64_t unsaved_bytes(const Stamps& stamps) const;
  /// Stores the outputs that the command has written, and returns them by name.
  std::map<std::string, Artifact> store();
  bool is_cut_short(const fs::path& file, const Artifact& saved) const;
  Artifact store_file(ArtifactStore& batch, const fs::path& path, StoredFiles& stored) const;
  void commit(const std::map<std::string, Artifact>& artifacts);

  Task* task_;
  std::vector<Output> outputs_;
  std::map<std::string, Artifact> saved_;
  Stamps saved_stamps_;
  bool is_killed_ = false;
  /// The files of the last save, so that one that has not changed is not read again. Those of
  /// earlier saves may have been freed.
  StoredFiles stored_files_;
  std::map<fs::path, Clock::time_point> open_since_;
  Clock::time_point began_ = Clock::now();
  Clock::time_point next_save_;
};

/// Runs a program in the worker's place, saves its outputs from time to time, records what it
/// reports, and throws
/// `StepFailed` unless it succeeds. If the task is told to stop, it returns only once all of the
/// program's processes have ended, or have been killed at the end of the grace.
///
/// For a trial, `read_output` is given the program's standard output, on another thread, and with
/// `reads_errors` its standard error too. If it throws, the program is stopped in the same way.
void run_program(Task& task, Command command, Outputs& outputs,
                 const ChunkHandler& read_output = {}, bool reads_errors = false);

}  // namespace flowrun
