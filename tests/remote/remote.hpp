#pragma once

#include "remote/servers.hpp"

namespace flowrun::testing {

/// Skips the test, or fails it if CI is set.
void skip_or_fail(const std::string& obstacle);

/// The command line with a flowrun.toml that has the executors `lab` and `cluster`, once they have
/// been started. Each host has a home folder of its own, and two declared GPUs.
class Remote : public Cli {
 public:
  Remote();

  /// These skip the test if the server cannot start here, or fail it if CI is set.
  void use_lab(const std::string& more_keys = "");
  void use_cluster(const std::string& more_keys = "");
  void configure(const std::string& text) const;

  /// The script, run in the test's own folder wherever its task is.
  std::string here(const std::string& script) const;
  fs::path site(const std::string& host) const { return path("homes") / host / "my site"; }

  std::optional<SshServer> ssh;
  std::optional<SlurmCluster> slurm;

 private:
  std::string common_keys() const;
};

/// Ends the test if it has been skipped or has failed.
#define REQUIRE_SERVER(statement) \
  statement;                      \
  if (IsSkipped() || HasFatalFailure()) return

}  // namespace flowrun::testing
