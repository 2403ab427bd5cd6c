#pragma once

#include <flowrun/support/files.hpp>

#include "gpus/allocation.hpp"

// GPUs are shared out by all runs on a machine, of any user and store, through one folder. Each
// claim is a file there that its holder keeps locked, so a claim ends when its holder does.

namespace flowrun {

/// `FLOWRUN_GPU_LEASES`, else /tmp/flowrun-gpus.
fs::path lease_folder();

/// The claims whose holders live, in order of arrival.
std::vector<Claim> read_claims(const fs::path& folder);

/// A place in the queue and then, once granted, the devices.
class Lease {
 public:
  Lease(fs::path folder, Claim claim);

  /// Takes the devices if it is their turn. True from then on.
  bool try_acquire();

  const Claim& claim() const { return claim_; }
  /// Who held the candidates, or was ahead, at the last try.
  const std::vector<std::string>& blockers() const { return blockers_; }
  /// The lease lasts until this and every copy of it is closed.
  int descriptor() const { return file_.get(); }

 private:
  void publish();

  fs::path folder_;
  Claim claim_;
  std::uint64_t number_ = 0;
  Descriptor file_;
  std::vector<std::string> blockers_;
};

}  // namespace flowrun
