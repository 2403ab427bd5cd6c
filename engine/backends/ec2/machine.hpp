#pragma once

#include <atomic>

#include "backends/ec2/machine_folder.hpp"
#include "backends/hosts/job_bucket.hpp"
#include "backends/hosts/pool.hpp"
#include "backends/hosts/ssh_connection.hpp"

namespace flowrun::cloud {

/// One rented machine, from its launch to its end.
class Machine final : public hosts::Host {
 public:
  /// What the machines of an executor share. It must outlive them.
  struct Shared {
    const Ec2Backend* settings;
    Program agent;
    /// Where a machine that is left alone delivers its results.
    std::optional<Bucket> bucket{};
    std::atomic<int> launched = 0;
    std::atomic<int> given_back = 0;
  };

  /// With an order, the first `connect` launches the machine. Without one, an earlier run did.
  Machine(Shared& shared, MachineFolder folder, std::optional<MachineOrder> order);

  /// Restarts a stopped machine. Gives `EndedMachineConnection` if it has ended or cannot be had.
  std::unique_ptr<hosts::Connection> connect(const std::stop_token& stop,
                                             const hosts::Notify& notify) override;
  /// Terminates the machine if it can hold nothing of use, and else says that it is left running.
  void abandon(bool holds_work) override;
  bool is_paid_for() const override { return is_paid_for_; }

  /// False also if EC2 cannot be asked: SSH works on when a login to AWS has expired.
  bool is_known_to_be_down();
  void terminate();
  /// Terminates the machine if AWS has stopped it, since nobody else could start it.
  void drop_disk();

 private:
  using Clock = std::chrono::steady_clock;

  /// `launch` and `await_boot` return when the machine is up, or `fate_` is set.
  void launch(const std::stop_token& stop, const hosts::Notify& notify);
  std::unique_ptr<hosts::Connection> await_boot(const std::stop_token& stop);
  std::unique_ptr<hosts::Connection> wake(const std::stop_token& stop, const hosts::Notify& notify);
  void announce(const hosts::Notify& notify) const;
  /// Asks EC2 for the machine's state, and notes its address or its fate.
  void look_up();
  void end(std::string cause) { fate_ = {JobStatus::Phase::dead, std::move(cause)}; }

  Shared* shared_;
  MachineFolder folder_;
  std::optional<MachineOrder> order_;
  Ec2 ec2_;
  bool was_ordered_ = false;
  bool has_answered_ = false;
  std::atomic<bool> is_paid_for_ = false;
  /// The machine as EC2 last described it.
  Instance instance_;
  std::optional<JobStatus> fate_;
};

/// A connection to a live machine.
class MachineConnection final : public hosts::SshConnection {
 public:
  /// The machine must outlive the connection.
  MachineConnection(Machine& machine, const Machine::Shared& shared, const MachineFolder& folder,
                    const std::stop_token& stop);

  /// Throws unless the machine could deliver results to the bucket.
  void set_up_delivery(const Bucket& bucket);
  void leave() override;

 protected:
  hosts::Response exchange(const hosts::Request& request) override;

 private:
  Machine* machine_;
};

/// A connection to what an ended machine left: its delivered results, and the reason for its end.
class EndedMachineConnection final : public hosts::Connection {
 public:
  /// The machine must outlive the connection. The bucket may be null.
  EndedMachineConnection(Machine& machine, JobStatus fate, std::unique_ptr<hosts::JobBucket> bucket)
      : machine_(&machine), fate_(std::move(fate)), bucket_(std::move(bucket)) {}

  const hosts::HostFacts& facts() const override { return facts_; }
  void send_blobs(const std::set<Digest>& /*digests*/, const hosts::FileOf& /*file_of*/) override {}
  void fetch_blobs(const std::vector<Artifact>& artifacts, const ArtifactStore& into) override {
    bucket_->fetch_blobs(artifacts, into);
  }
  void leave() override { machine_->drop_disk(); }

 protected:
  hosts::Response exchange(const hosts::Request& request) override;

 private:
  Machine* machine_;
  JobStatus fate_;
  std::unique_ptr<hosts::JobBucket> bucket_;
  hosts::HostFacts facts_{.is_gone = true};
  std::map<std::string, hosts::Mailbox> mailboxes_;
};

}  // namespace flowrun::cloud
