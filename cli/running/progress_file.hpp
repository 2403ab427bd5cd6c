#pragma once

#include <future>

#include "running/output.hpp"

namespace flowrun::cli {

/// Tells the web page how far a run's tasks and studies are, for as long as the run lasts. It is
/// a JSON object from their names to `{"text", "share"}`, which is never synced.
class ProgressFile {
 public:
  using Meters = std::map<std::string, ProgressMeter>;

  explicit ProgressFile(fs::path path) : path_(std::move(path)) {}
  ProgressFile(const ProgressFile&) = delete;
  ProgressFile& operator=(const ProgressFile&) = delete;
  ~ProgressFile();

  /// True at most once a second, and never while the disk is busy with the last update.
  bool is_due() const;
  /// Does not wait for the disk, and ignores its faults.
  void update(const Meters& meters);

 private:
  fs::path path_;
  std::string content_ = "{}";
  std::chrono::steady_clock::time_point updated_;
  std::future<void> writing_;
};

}  // namespace flowrun::cli
