#pragma once

#include <flowrun/support/files.hpp>

namespace flowrun::cli {

/// Moves a run to the background, but only once it exists, so that the user still sees bad input
/// refused. Construct it before opening anything: it forks, and only the child returns.
class Detachment {
 public:
  explicit Detachment(bool wanted);

  bool wanted() const { return static_cast<bool>(to_parent_); }
  /// Leaves the terminal, sends all further output to `log`, and lets the parent exit.
  void complete(const fs::path& log);

 private:
  Descriptor to_parent_;
};

}  // namespace flowrun::cli
