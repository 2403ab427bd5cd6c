#pragma once

#include <flowrun/artifacts/store.hpp>

#include "backends/hosts/messages.hpp"

namespace flowrun::hosts {

/// One job's files. The relay and the job share nothing else, so either can come and go.
class JobFolder {
 public:
  explicit JobFolder(fs::path folder) : folder_(std::move(folder)) {}

  const fs::path& path() const { return folder_; }
  std::string name() const { return folder_.filename(); }
  /// flowrun's folder on the host.
  fs::path root() const { return folder_.parent_path().parent_path(); }
  fs::path spec() const { return folder_ / "spec"; }
  /// Holds the runner's name for the job. The file exists once the job has been submitted.
  fs::path handle() const { return folder_ / "handle"; }
  /// Locked while a job that is a plain process lives.
  fs::path lock() const { return folder_ / "lock"; }
  /// What the agent itself printed.
  fs::path log() const { return folder_ / "agent.log"; }

  void create(const JobSpec& job) const;
  JobSpec read_spec() const;

  // The job appends events, and the relay reads them.
  void append(std::string_view packed_events, bool durably) const;
  /// Whole events from `offset` on, which is moved past them. Gives about `most` bytes at most.
  std::vector<Executor::Event> read_events(std::uint64_t& offset, std::size_t most) const;
  void visit_events(const std::function<void(const Executor::Event&)>& visit) const;
  bool has_ended() const;
  /// The events between two offsets, still packed.
  std::string packed_events(std::uint64_t begin, std::uint64_t end) const;
  /// Drops what a killed job left of its last event.
  void cut_events(std::uint64_t size) const;

  // The relay leaves orders, and the job takes them.
  void order_stop() const;
  void leave_reply(const Reply& reply) const;
  bool must_stop() const { return has_order("stop"); }
  /// A rented machine's shutdown watch leaves this order shortly before the machine ends.
  bool must_leave() const { return has_order("leave"); }
  /// Stands for SIGUSR1, where a scheduler's warning of its time limit cannot reach the job.
  fs::path warning() const { return orders() / "warned"; }
  bool is_warned() const { return has_order("warned"); }
  std::optional<Reply> take_reply(std::uint64_t sequence) const;

 private:
  fs::path events() const { return folder_ / "events"; }
  fs::path orders() const { return folder_ / "orders"; }
  bool has_order(const std::string& name) const;

  fs::path folder_;
};

/// flowrun's folder on a host. A cluster's nodes must all see it at the same path.
struct HostFolder {
  fs::path root;

  fs::path blobs() const { return root / "blobs"; }
  fs::path scratch() const { return root / "scratch"; }
  fs::path environments() const { return root / "environments"; }
  fs::path relays_lock() const { return root / "relays.lock"; }
  JobFolder job(const std::string& id) const { return JobFolder(root / "jobs" / id); }
  Names job_names() const;
  /// The script that a rented machine runs before it shuts itself down.
  fs::path shutdown_script() const { return root / "farewell"; }
  ArtifactStore store() const { return {BlobStore(blobs()), scratch()}; }

  /// A program is beside its libraries, where its run path finds them.
  fs::path file_of(const Program& program) const;
  /// Copies the program from the blobs to `file_of`, and installs its libraries and environment.
  void install(const Program& program) const;
  bool has_unpacked(const std::string& path) const;
  void unpack(const Unpack& request) const;
};

}  // namespace flowrun::hosts
