#pragma once

#include "common/cli.hpp"
#include "docs/help_text.hpp"
#include "docs/page.hpp"

namespace flowrun::testing {

/// Does what a page tells its reader to do, in an empty folder and with flowrun on PATH.
///
/// | Mark before a block   | What is done                                           |
/// |-----------------------|--------------------------------------------------------|
/// | none                  | Its commands must succeed, and print what it shows.    |
/// | `exits with: N`       | The same, but they must exit with N.                   |
/// | `file: NAME`          | It is saved.                                           |
/// | `edit: NAME`          | It is a diff, and is applied.                          |
/// | `part of: NAME`       | The file, here or in the checkout, must hold its text. |
/// | `not run: REASON`     | Nothing                                                |
class Walk : public Cli {
 public:
  Walk();

  /// Stops at the first failure, since each block builds on those before it.
  void follow(const Page& page) const;
  /// Of a command or a flow, or of flowrun itself for the empty name.
  HelpText help(const std::string& name) const;

 private:
  void follow(const Block& block) const;
  void run_commands(const Block& block, int status) const;
  void apply_diff(const Block& block, const std::string& file) const;
};

}  // namespace flowrun::testing
