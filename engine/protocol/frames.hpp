#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <flowrun/artifacts/artifact.hpp>
#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/detail/task_facts.hpp>
#include <flowrun/domain.hpp>
#include <flowrun/support/files.hpp>
#include <flowrun/support/process.hpp>

#include "model/records.hpp"

// What flowrun and a flow's processes say to each other. Each frame is a CBOR map of named fields.
//
//   server    the flow sends `Hello` and its `Plan`, and then answers each `ServerRequest`
//   control   flowrun sends a `Launch`, and the supervisor ends the attempt with a `Report`. In
//             between, `stop_request` asks for a gentle stop, and closing for an abrupt one.
//   forker    the supervisor passes the `Launch` on, and the forker sends each new `WorkerState`
//   channel   flowrun sends a `TaskSpec`, and the worker sends `Message`s, with a `Result` last

namespace flowrun {

// cereal calls `save_minimal` and `load_minimal` to put a digest in a frame.
std::string save_minimal(const auto& /*archive*/, const Digest& digest) {
  return std::string(digest.bytes());
}
void load_minimal(const auto& /*archive*/, Digest& digest, const std::string& bytes) {
  digest = Digest::from_bytes(bytes);
}

/// How a step's worker starts.
struct Program {
  /// On the way to a host, the first word is the path of the file that travels.
  std::vector<std::string> command{};
  /// The digest of that file, by which it travels.
  Digest code{};
  /// The recipe of the environment with its libraries or its Python. Only another machine needs it.
  std::string libraries{};
  /// The recipe of the environment that the worker runs in, if any.
  std::string conda{};

  fs::path file() const { return command.at(0); }

  FLOWRUN_FIELDS(command, code, libraries, conda)
};

/// The first frame from a flow. Its form never changes, so any two versions can tell they differ.
struct Hello {
  /// Raise it whenever another frame, or the plan, changes.
  int protocol = 7;

  FLOWRUN_FIELDS(protocol)
};

/// The ELF section that marks an executable as a flow.
#define FLOWRUN_FLOW_SECTION ".flowrun"

/// Tells a flow's executable why it was started.
inline constexpr const char* role_variable = "FLOWRUN_ROLE";
inline constexpr const char* server_role = "server";
inline constexpr const char* worker_role = "worker";
/// A worker that asks for its spec with a `Hello`, since a debugger may start it many times.
inline constexpr const char* debugged_role = "debugged";
/// Tells the flow behind `exec` since when its command's outputs are its own, over all attempts.
inline constexpr const char* began_variable = "FLOWRUN_COMMAND_BEGAN";
/// Tells a worker that its command's Python may lack flowrun's package.
inline constexpr const char* lending_variable = "FLOWRUN_LENDS_PACKAGE";
/// Tells a worker the process id of its forker, which adopts the orphans among its descendants.
inline constexpr const char* forker_variable = "FLOWRUN_FORKER";
/// The descriptor of a server's connection, a worker's channel, or a supervisor's control.
inline constexpr int inherited_socket = 3;
/// The descriptor of a supervisor's connection to its forker.
inline constexpr int forker_socket = 4;
inline constexpr std::string_view stop_request = "stop";

/// A flow with this parameter is an ordinary program that makes remote calls. `flowrun run` starts
/// its `main`, unless given the flag.
inline constexpr const char* remote_function_parameter = "remote-function";
inline constexpr const char* remote_call_flag = "--remote-call";

/// Answered with a `ParsedParameter`.
struct ParseParameter {
  std::string name;
  std::string cbor;

  FLOWRUN_FIELDS(name, cbor)
};

struct ParsedParameter {
  /// Nothing if the value was refused.
  std::optional<std::string> cbor{};
  std::string error{};

  FLOWRUN_FIELDS(cbor, error)
};

/// Not answered. It carries the descriptors of a control connection and of flowrun-agent. The
/// server starts the latter as `flowrun-agent supervise FORKER`, with a fork of itself as that
/// child.
struct StartSupervisor {};

/// Answered with a `ProgramCode`.
struct DescribeCode {};

using ServerRequest = std::variant<ParseParameter, StartSupervisor, DescribeCode>;

/// Starts an attempt. The frame carries the descriptors of the channel, standard output and
/// standard error, and any more for the supervisor to hold while the attempt's processes live.
struct Launch {
  /// The command of the step's `Program`.
  std::vector<std::string> command{};
  /// The worker runs that command in place of being a plain fork, because neither CUDA nor OpenMP
  /// survives a fork.
  bool fresh_process = false;
  bool keep_standard_input = false;
  EnvironmentChanges environment{};
  /// Zero is no limit.
  std::int64_t timeout_milliseconds = 0;
  std::int64_t grace_milliseconds = 0;
  /// The worker ends its command itself when the grace is over, and outlives it to keep its
  /// outputs.
  bool runs_command = false;
  std::uint64_t memory_limit = 0;
  /// Removed after the attempt.
  std::string scratch{};
  /// Where the supervisor may keep parts of the scratch after the attempt. Empty for nowhere.
  std::string attics{};

  FLOWRUN_FIELDS(command, fresh_process, keep_standard_input, environment, timeout_milliseconds,
                 grace_milliseconds, runs_command, memory_limit, scratch, attics)
};

/// Sent when the worker has been forked, and again when it, and all of its descendants, have ended.
struct WorkerState {
  int process = 0;
  /// The status as `wait` gives it, once the worker has ended.
  std::optional<int> status{};
  bool is_all_over = false;
  std::uint64_t peak_memory = 0;

  FLOWRUN_FIELDS(process, status, is_all_over, peak_memory)
};

/// Sent once every process of the attempt is gone.
struct Report {
  /// How the worker ended. It counts only if the worker sent no `Result`.
  Failure ending{};
  /// Whether the supervisor ended the worker. If so, a failure that the worker sent is a symptom.
  bool stopped = false;
  std::uint64_t peak_memory = 0;

  FLOWRUN_FIELDS(ending, stopped, peak_memory)
};

struct TaskSpec {
  std::string step{};
  TaskFacts facts{};
  std::vector<Artifact> inputs{};
  BlobLocation blobs{};
  std::string scratch{};
  /// If the step is borrowed from the program's flow, its name there.
  std::string borrowed{};
  bool makes_temporaries = false;
  bool takes_temporaries = false;

  FLOWRUN_FIELDS(step, facts, inputs, blobs, scratch, borrowed, makes_temporaries,
                 takes_temporaries)
};

struct Progress {
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  std::string unit;

  FLOWRUN_FIELDS(done, total, unit)
};

struct Notice {
  std::string text;

  FLOWRUN_FIELDS(text)
};

inline std::vector<Artifact> joined(std::vector<Artifact> artifacts,
                                    const std::vector<NamedArtifact>& kept) {
  artifacts.reserve(artifacts.size() + kept.size());
  for (const NamedArtifact& each : kept) artifacts.push_back(each.artifact);
  return artifacts;
}

/// Answered with a `Reply` once it is in the catalog.
struct Checkpoint {
  Artifact state;
  MetricSteps metric_steps{};
  /// The artifacts kept so far. They stay with the task if the attempt is killed.
  std::vector<NamedArtifact> kept{};
  BlobOwner owner{};

  std::vector<Artifact> artifacts() const { return joined({state}, kept); }

  FLOWRUN_FIELDS(state, metric_steps, kept, owner)
};

/// From a trial. Answered with a `Reply` once the value is in the catalog.
struct AskValue {
  std::string name;
  Domain domain;

  FLOWRUN_FIELDS(name, domain)
};

/// From a trial. Answered with a `Reply` whose value is a bool.
struct AskToPrune {};

/// Decides the attempt, whatever its exit status. Its artifacts are already durable.
struct Result {
  std::optional<Failure> failure{};
  std::vector<Artifact> outputs{};
  std::vector<NamedArtifact> kept{};
  /// A pruned trial has neither a failure nor outputs.
  bool pruned = false;
  /// Nobody, unless the results are temporary.
  BlobOwner owner{};

  std::vector<Artifact> artifacts() const { return joined(outputs, kept); }

  FLOWRUN_FIELDS(failure, outputs, kept, pruned, owner)
};

struct Message {
  using Content = std::variant<Metric, Progress, Notice, Checkpoint, AskValue, AskToPrune, Result>;
  /// Counts from 0 in each attempt.
  std::uint64_t sequence = 0;
  Content content;

  FLOWRUN_FIELDS(sequence, content)
};

struct Reply {
  /// The sequence number of the message that is answered.
  std::uint64_t sequence = 0;
  Scalar value{};
  /// Why there is no answer.
  std::string error{};

  FLOWRUN_FIELDS(sequence, value, error)
};

// Defined for the types above, in one place, since each takes long to compile.
template <class T>
std::string to_frame(const T& value);
template <class T>
T from_frame(std::string_view frame);

/// One end of a local connection that carries whole frames, and file descriptors with them.
class Socket {
 public:
  Socket() = default;
  explicit Socket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}
  /// Takes over a descriptor that this process was started with, and keeps it from its children.
  static Socket inherited(int number);
  static std::pair<Socket, Socket> pair();

  /// False if the other end is gone.
  bool send(std::string_view frame, std::span<const int> descriptors = {}) const;
  /// Waits for a frame. Nothing once the other end is gone.
  std::optional<std::string> receive();

  /// For an event loop: reads once, and gives false if the other end is gone.
  bool fill();
  /// The next frame that has been read in full. Throws if what was read cannot be a frame.
  std::optional<std::string> pop();
  std::vector<Descriptor> take_descriptors() { return std::exchange(descriptors_, {}); }

  /// The other end sees the connection close, but can still send.
  void stop_sending() const;
  void close() { descriptor_.close(); }
  int get() const { return descriptor_.get(); }

 private:
  Descriptor descriptor_;
  std::string received_;
  std::size_t consumed_ = 0;
  std::vector<Descriptor> descriptors_;
};

}  // namespace flowrun
