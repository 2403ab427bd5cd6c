#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <flowrun/artifacts/artifact.hpp>
#include <flowrun/artifacts/blob_store.hpp>
#include <flowrun/detail/task_facts.hpp>
#include <flowrun/domain.hpp>
#include <flowrun/support/process.hpp>

#include "worker/failure.hpp"

// What the coordinator and a flow's processes say to each other. Three kinds of connection exist:
//
//   server    the flow sends its plan as text, then answers each `ServerRequest`
//   control   the coordinator sends a `Launch`, and a supervisor ends the attempt with a `Report`;
//             `stop_request` between them asks for a gentle stop, and closing for an abrupt one.
//             After the report it may send the next `Launch`.
//   channel   the coordinator sends a `TaskSpec`, and the worker `Message`s, a `Result` last

namespace flowrun {

/// Tells a flow's executable why it was started. Its name changes whenever the protocol does.
inline constexpr const char* role_variable = "FLOWRUN_PROTOCOL_3";
inline constexpr const char* server_role = "server";
inline constexpr const char* worker_role = "worker";
/// A worker that asks for its spec with an empty frame, since a debugger may start it many times.
inline constexpr const char* debugged_role = "debugged";
/// Tells the flow behind `exec` since when its command's outputs are its own, over all attempts.
inline constexpr const char* began_variable = "FLOWRUN_COMMAND_BEGAN";
/// Tells a worker the process id of its supervisor.
inline constexpr const char* supervisor_variable = "FLOWRUN_SUPERVISOR";
/// The descriptor of a server's connection, or of a worker's channel.
inline constexpr int inherited_socket = 3;
inline constexpr std::string_view stop_request = "stop";

/// Answered with a `ParsedParameter`.
struct ParseParameter {
  std::string name;
  std::string cbor;
};

struct ParsedParameter {
  /// Nothing if the value was refused.
  std::optional<std::string> cbor{};
  std::string error{};
};

/// Not answered. It carries the descriptor of a control connection.
struct StartSupervisor {};

/// Answered with a `ProgramCode`.
struct DescribeCode {};

using ServerRequest = std::variant<ParseParameter, StartSupervisor, DescribeCode>;

/// It carries the descriptors of the channel, standard output and standard error, and any more for
/// the supervisor to hold while the attempt's processes live.
struct Launch {
  /// Starts the executable anew, because neither CUDA nor OpenMP survives a fork.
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
};

/// Sent once every process of the attempt is gone.
struct Report {
  /// How the worker ended. It counts only if the worker sent no `Result`.
  Failure ending{};
  /// Whether the supervisor ended it, in which case a failure that the worker sent is a symptom.
  bool stopped = false;
  std::uint64_t peak_memory = 0;
};

struct TaskSpec {
  std::string step{};
  TaskFacts facts{};
  std::vector<Artifact> inputs{};
  BlobLocation blobs{};
  std::string scratch{};
};

struct Metric {
  std::string name;
  std::int64_t step = 0;
  double value = 0;
  /// Seconds since 1970.
  double time = 0;
};

struct Progress {
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  std::string unit;
};

struct Notice {
  std::string text;
};

struct NamedArtifact {
  std::string name;
  Artifact artifact;
};

/// Answered with a `Reply` once it is in the catalog.
struct Checkpoint {
  Artifact state;
  MetricSteps metric_steps{};
  /// So far. It stays with the task if the attempt is killed.
  std::vector<NamedArtifact> kept{};
};

/// From a trial. Answered with a `Reply` once the value is in the catalog.
struct AskValue {
  std::string name;
  Domain domain;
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
};

struct Message {
  using Content = std::variant<Metric, Progress, Notice, Checkpoint, AskValue, AskToPrune, Result>;
  /// Counts from 0 in each attempt.
  std::uint64_t sequence = 0;
  Content content;
};

struct Reply {
  /// Of the message that it answers.
  std::uint64_t sequence = 0;
  Scalar value{};
  /// Why there is no answer.
  std::string error{};
};

// Defined for the types above, in one place, since each takes long to compile.
template <class T>
std::string to_frame(const T& value);
template <class T>
T from_frame(std::string_view frame);

}  // namespace flowrun
