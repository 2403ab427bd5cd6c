#pragma once

#include <array>
#include <optional>

#include <flowrun/support/files.hpp>
#include <flowrun/support/linux.hpp>

#include "model/code.hpp"
#include "model/plan.hpp"
#include "protocol/frames.hpp"

namespace flowrun {

/// A flow's executable, running as a fork server.
class FlowServer {
 public:
  static bool is_flow(const fs::path& executable);
  /// Throws a `UsageError` unless the file is marked as a flow. Any other program must not be
  /// started, since it would do its own work. `was_a_flow` is whether a stored run has used it.
  static void check(const fs::path& executable, bool was_a_flow);

  /// Starts the flow, and waits for its plan. Throws a `UsageError`, which calls the flow `name`,
  /// if it speaks another version of the protocol.
  FlowServer(std::vector<std::string> command, std::string name);

  const std::vector<std::string>& command() const { return command_; }
  const Plan& plan() const { return plan_; }
  /// Has the flow check a parameter's value, and gives it back complete. Throws `UsageError`.
  std::string parse_parameter(const std::string& name, const std::string& cbor);
  /// Has the flow find the code that each of its steps reaches.
  ProgramCode describe_code();
  /// Gives the supervisor's control connection. A server that was killed is started again.
  Socket start_supervisor(const Descriptor& agent);

 private:
  void start();
  std::string receive();

  std::vector<std::string> command_;
  std::string name_;
  /// What the server prints outside any task, to explain its death.
  MemoryFile printed_;
  std::optional<Process> process_;
  Socket socket_;
  Plan plan_;
};

/// Makes a store's copy of an executable runnable. An installed program looks for its libraries in
/// `../lib` from where it is, so its copy is run from a folder that has a link to them there.
class StagedProgram {
 public:
  /// The folder with the link is made in `scratch`, and only if there is a `../lib` from
  /// `original`, which may itself be gone.
  StagedProgram(fs::path copy, const fs::path& original, const fs::path& scratch);

  const fs::path& path() const { return path_; }
  /// Dates the folder anew, since `gc` removes scratch that is older than every live run.
  void renew() const;

 private:
  std::optional<TemporaryFolder> folder_;
  fs::path path_;
};

}  // namespace flowrun
