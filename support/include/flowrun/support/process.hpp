#pragma once

// Internal to flowrun: any release may change what is here.

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun {

std::optional<std::string> variable(const std::string& name);
/// Like `variable`, but counts an empty variable as unset.
std::optional<std::string> nonempty_variable(const std::string& name);

std::map<std::string, std::string> all_variables();

/// Variables to set or, with no value, to remove.
using EnvironmentChanges = std::map<std::string, std::optional<std::string>>;
void change_environment(const EnvironmentChanges& changes);

/// Blocks SIGTERM, SIGINT and SIGHUP, for a process that must outlive the task that it watches.
void block_stop_signals();
/// Undoes `block_stop_signals`, and what flowrun does to SIGPIPE and SIGCHLD.
void restore_default_signals();

/// A program to start. No shell is involved.
struct Command {
  /// The first is the program, looked up on PATH unless it has a slash.
  std::vector<std::string> arguments{};
  fs::path folder{};
  EnvironmentChanges environment{};
  /// The child's descriptor numbers, each with the descriptor of ours that it becomes.
  std::map<int, int> descriptors{};
  /// Keeps the terminal's Ctrl-C from reaching the program.
  bool own_session = false;
};

struct ExitStatus {
  int code = 0;
  /// The signal that killed the process, or 0.
  int signal = 0;

  static ExitStatus from_wait_status(int status);
  bool ok() const { return code == 0 && signal == 0; }
  /// "exited with status 3" or "was killed by SIGSEGV (Segmentation fault)".
  std::string describe() const;
};

/// A started program, killed if it is still running when this is destroyed.
class Process {
 public:
  /// Throws if the program cannot be started.
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  int id() const { return id_; }
  void send_signal(int signal) const;
  ExitStatus wait();
  /// Returns nothing if the program is still running after `limit`.
  std::optional<ExitStatus> wait_for(std::chrono::milliseconds limit);

 private:
  void reap(int flags);

  int id_ = 0;
  std::optional<ExitStatus> status_;
};

struct Captured {
  ExitStatus status;
  std::string output;
};

/// Runs the command to its end, collecting its standard output and, unless the command redirects
/// it, its standard error.
Captured run_and_capture(Command command);

/// Turns this process into the command. Only its arguments and environment apply.
[[noreturn]] void replace_process(const Command& command);

/// Where `name` would be found as a command, if anywhere.
std::optional<fs::path> find_program(const std::string& name);
fs::path this_program();

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;
};
Pipe make_pipe();

}  // namespace flowrun
