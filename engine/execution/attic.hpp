#pragma once

#include <future>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// What a supervisor holds between attempts: the copies of inputs that are handed on, and scratch
/// that is still being removed. Removing many files can take a minute, and no run waits for that.
class Attic {
 public:
  /// Takes an ended attempt's scratch folder into `attics`, where `gc` finds it if this process is
  /// killed. With no such folder, the scratch is removed at once.
  void take(const fs::path& scratch, const fs::path& attics);
  void hand_copies_to(const fs::path& scratch);
  /// Returns once all is removed.
  void clear();

 private:
  fs::path copies_;
  std::future<void> removal_;
};

}  // namespace flowrun
