#pragma once

#include "cloud/machine.hpp"
#include "remote/mailbox.hpp"
#include "remote/ssh_connection.hpp"

namespace flowrun::cloud {

/// To a machine that lives.
class MachineConnection final : public hosts::SshConnection {
 public:
  /// The machine must outlive it.
  MachineConnection(Machine& machine, const Machine::Outfit& outfit, const MachineFolder& folder,
                    const std::stop_token& stop);

  /// Throws unless the machine could deliver results there.
  void equip(const Bucket& bucket);
  void leave() override;

 protected:
  hosts::Response exchange(const hosts::Request& request) override;

 private:
  Machine* machine_;
};

/// To what a machine has left: the results that it delivered, and the reason for its end.
class Remains final : public hosts::Connection {
 public:
  /// The machine must outlive it. The depot may be null.
  Remains(Machine& machine, JobStatus fate, std::unique_ptr<hosts::Depot> depot)
      : machine_(&machine), fate_(std::move(fate)), depot_(std::move(depot)) {}

  const hosts::HostFacts& facts() const override { return facts_; }
  void send_blobs(const std::set<Digest>& /*digests*/, const hosts::FileOf& /*file_of*/) override {}
  void fetch_blobs(const std::vector<Artifact>& artifacts, const ArtifactStore& into) override {
    depot_->fetch_blobs(artifacts, into);
  }
  void leave() override { machine_->drop_disk(); }

 protected:
  hosts::Response exchange(const hosts::Request& request) override;

 private:
  Machine* machine_;
  JobStatus fate_;
  std::unique_ptr<hosts::Depot> depot_;
  hosts::HostFacts facts_{.is_gone = true};
  std::map<std::string, hosts::Mailbox> mailboxes_;
};

}  // namespace flowrun::cloud
