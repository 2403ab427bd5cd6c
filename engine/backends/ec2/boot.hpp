#pragma once

#include "backends/ec2/ec2.hpp"
namespace flowrun::cloud {

/// The account that is made on each machine.
inline constexpr const char* machine_user = "flowrun";

/// In OpenSSH's text forms.
struct MachineKeys {
  std::string login_public;
  /// Made here too, so that the first connection can be checked.
  std::string host_private;
  std::string host_public;
};

/// For cloud-init: the account, the keys, and the watch. That shuts the machine down when it has
/// been unused for `patience`, or has had no coordinator for `lifetime`. It warns the jobs before
/// the latter, and when AWS is about to take a spot machine back.
std::string user_data_for(const Ec2Backend& settings, const MachineKeys& keys);

/// The executor's `setup`, with what a new machine needs besides.
std::string machine_setup(const Ec2Backend& settings);

}  // namespace flowrun::cloud
