#pragma once

#include "execution/executor.hpp"

// What a coordinator and the relay on a host say to each other. Both are from the same build, so
// none of this has a version. Every request may be made twice, since an answer can get lost.

namespace flowrun::hosts {

using Names = std::vector<std::string>;
using TextMap = std::map<std::string, std::string>;

/// One attempt, as its host keeps it.
struct JobSpec {
  /// `attempt.job` is the job's name.
  Executor::Attempt attempt{};
  /// The type of the job's executor, such as "slurm".
  std::string backend{};
  bool allow_cpu = false;
  /// The executor's `patience`, for which a rank waits for the others.
  std::int64_t patience_milliseconds = 0;
  /// On a paid machine, a trial waits no longer than that for the coordinator.
  bool is_paid_for = false;
  /// Equal for the jobs that can share an allocation, and for the ranks of one attempt.
  std::string kind{};
  /// If the task takes less than this, its allocation may take another job.
  std::int64_t share_milliseconds = 0;

  FLOWRUN_FIELDS(attempt, backend, allow_cpu, patience_milliseconds, is_paid_for, kind,
                 share_milliseconds)
};

/// What a host's own scheduler says of a job. Only the job's own record can say that it succeeded.
struct JobStatus {
  enum class Phase : std::uint8_t {
    queued,
    /// The job cannot start until something is mended, such as an image that cannot be pulled.
    stuck,
    running,
    /// The job may yet run again, or its result may yet show.
    unclear,
    dead,
  };
  Phase phase = Phase::unclear;
  /// What the job waits for or, as a failure's cause, why it ended.
  std::string reason{};
  Failure::Kind kind = Failure::Kind::lost;

  FLOWRUN_FIELDS(phase, reason, kind)
};

struct HostFacts {
  Capacity capacity{};
  std::vector<Gpu> gpus{};
  /// The ids of the installed environments. Nothing if the host keeps none between jobs.
  std::optional<Names> environments{};
  /// The machine was rented and has ended. What its jobs left may still be had.
  bool is_gone = false;

  FLOWRUN_FIELDS(capacity, gpus, environments)
};

/// A blob, or a part of one. A blob's pieces come in order.
struct Piece {
  /// Every digest in these messages has the form of `Digest::bytes`.
  std::string digest;
  std::uint64_t offset = 0;
  std::string bytes{};
  bool is_last = true;

  FLOWRUN_FIELDS(digest, offset, bytes, is_last)
};
/// About the most that one message carries.
inline constexpr std::size_t message_size = std::size_t{4} << 20;

struct Nothing {};

struct Greet {
  using Answer = HostFacts;
  std::string backend{};
  std::string runner_options{};

  FLOWRUN_FIELDS(backend, runner_options)
};
/// Lets a rented machine deliver its jobs' results to a bucket before it shuts itself down.
struct SetUpDelivery {
  using Answer = Nothing;
  BlobPlace bucket;
  /// The program is flowrun-s3.
  Program program;

  FLOWRUN_FIELDS(bucket, program)
};
/// Fails unless a job could be submitted.
struct Examine {
  using Answer = Nothing;
};

struct FindMissing {
  using Answer = Names;
  Names digests;

  FLOWRUN_FIELDS(digests)
};
struct PutBlobs {
  using Answer = Nothing;
  std::vector<Piece> pieces;

  FLOWRUN_FIELDS(pieces)
};
struct ListBlobs {
  using Answer = Names;
  std::vector<Artifact> artifacts;

  FLOWRUN_FIELDS(artifacts)
};
/// Asks for as many pieces as fit in a message, from `offset` in the first blob.
struct GetBlobs {
  using Answer = std::vector<Piece>;
  Names digests;
  std::uint64_t offset = 0;

  FLOWRUN_FIELDS(digests, offset)
};

/// Installs what the jobs need, and starts those that the host does not know yet.
struct Submit {
  using Answer = Nothing;
  std::vector<JobSpec> jobs;
  /// Secrets reach a job as its variables, and are written to no file.
  std::map<std::string, std::string> secrets;

  FLOWRUN_FIELDS(jobs, secrets)
};

struct JobNews {
  JobStatus status{};
  std::vector<Executor::Event> events{};
  /// Where to go on reading.
  std::uint64_t offset = 0;

  FLOWRUN_FIELDS(status, events, offset)
};
struct News {
  std::map<std::string, JobNews> jobs{};
  /// The GPUs that anyone on the host holds or waits for.
  double claimed_gpus = 0;

  FLOWRUN_FIELDS(jobs, claimed_gpus)
};
struct Poll {
  using Answer = News;
  /// How much of each job's events has been read.
  std::map<std::string, std::uint64_t> offsets;

  FLOWRUN_FIELDS(offsets)
};

struct Tell {
  using Answer = Nothing;
  std::string job;
  Reply reply;

  FLOWRUN_FIELDS(job, reply)
};
struct StopJobs {
  using Answer = Nothing;
  Names jobs;

  FLOWRUN_FIELDS(jobs)
};
struct ForgetJobs {
  using Answer = Nothing;
  Names jobs;

  FLOWRUN_FIELDS(jobs)
};

/// Asks for the jobs that have not been forgotten, whoever submitted them.
struct ListJobs {
  using Answer = Names;
};

/// Gives those of the paths that `Unpack` has not filled.
struct FindEmpty {
  using Answer = Names;
  Names paths;

  FLOWRUN_FIELDS(paths)
};
/// Writes a directory artifact at a path in the host's folder, in place of what was last unpacked
/// there. Other files stay. It first installs the environments and the programs.
struct Unpack {
  using Answer = Nothing;
  Artifact folder;
  std::string path;
  Names recipes{};
  std::vector<Program> programs{};

  FLOWRUN_FIELDS(folder, path, recipes, programs)
};

struct Tidied {
  /// What was removed, or would be.
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  /// Why nothing could be removed, if that is so.
  std::string objection{};

  FLOWRUN_FIELDS(files, bytes, objection)
};

/// Removes from the host's folder what neither the store nor a job there needs.
struct Tidy {
  using Answer = Tidied;
  /// The digests of blobs and programs, in hexadecimal.
  Names needed;
  /// The jobs that the store has no more use for.
  Names spent_jobs;
  bool dry_run = false;

  FLOWRUN_FIELDS(needed, spent_jobs, dry_run)
};

using Request =
    std::variant<Greet, SetUpDelivery, Examine, FindMissing, PutBlobs, ListBlobs, GetBlobs, Submit,
                 Poll, Tell, StopJobs, ForgetJobs, ListJobs, FindEmpty, Unpack, Tidy>;

struct Response {
  std::variant<Nothing, HostFacts, Names, std::vector<Piece>, News, Tidied> answer{};
  std::string error{};

  FLOWRUN_FIELDS(answer, error)
};

/// Defined for `Request`, `Response`, `JobSpec` and `Executor::Event`. Each is its size, then CBOR.
template <class T>
std::string pack(const T& value);
/// Takes one packed value off the front of `bytes`, if all of it is there.
template <class T>
std::optional<T> unpack(std::string_view& bytes);

/// The artifacts that an event refers to, except inline ones.
std::vector<Artifact> artifacts_in(const Executor::Event& event);
/// Only the newest checkpoint is of any use.
void drop_older_checkpoints(std::vector<Executor::Event>& events);

/// The relay and jobs of a rented machine hold a shared lock as this descriptor. The machine shuts
/// itself down when nobody has held it for a while.
inline constexpr int in_use_descriptor = 8;
/// Only the relay holds a lock as this descriptor, which renews the machine's lifetime.
inline constexpr int watched_descriptor = 7;

/// The relay's first line. A login script may print anything before it.
inline constexpr std::string_view ready_line = "flowrun-ready";

}  // namespace flowrun::hosts
