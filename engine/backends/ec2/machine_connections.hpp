#pragma once

#include "backends/ec2/machine.hpp"
#include "backends/hosts/job_bucket.hpp"
#include "backends/hosts/ssh_connection.hpp"

namespace flowrun::cloud {

/// To a machine that lives.
class MachineConnection final : public hosts::SshConnection {
 public:
  /// The machine must outlive it.
  MachineConnection(Machine& machine, const Machine::Shared& shared, const MachineFolder& folder,
                    const std::stop_token& stop);

  /// Throws unless the machine could deliver results there.
  void set_up_delivery(const Bucket& bucket);
  void leave() override;

 protected:
  hosts::Response exchange(const hosts::Request& request) override;

 private:
  Machine* machine_;
};

/// To what a machine has left: the results that it delivered, and the reason for its end.
class EndedMachineConnection final : public hosts::Connection {
 public:
  /// The machine must outlive it. The bucket may be null.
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
