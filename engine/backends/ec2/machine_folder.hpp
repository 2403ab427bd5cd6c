#pragma once

#include "backends/ec2/ec2.hpp"
#include "store/store_folder.hpp"

namespace flowrun::cloud {

/// The account that is made on each machine.
inline constexpr const char* machine_user = "flowrun";

/// In OpenSSH's text forms.
struct MachineKeys {
  std::string login_public;
  /// The host key is made locally too, so that the first connection can be checked.
  std::string host_private;
  std::string host_public;
};

/// For cloud-init: the account, the keys, and a script that shuts the machine down once it has
/// been unused for `patience`, or has had no coordinator for `lifetime`. It warns the jobs before
/// the lifetime ends, and when AWS is about to take a spot machine back.
std::string user_data_for(const Ec2Backend& settings, const MachineKeys& keys);

/// The executor's `setup`, with what a new machine needs besides.
std::string machine_setup(const Ec2Backend& settings);

/// What a store keeps of a machine, for as long as it may hold jobs: where it is, and its keys.
class MachineFolder {
 public:
  struct Record {
    std::string region;
    std::string type;
  };

  MachineFolder(const StoreFolder& store, const std::string& name) : path_(parent(store) / name) {}
  static Names names(const StoreFolder& store);

  std::string name() const { return path_.filename(); }
  bool exists() const { return fs::exists(path_ / "machine.json"); }
  /// Stores the record, and makes new keys for the machine.
  void create(const Record& record) const;
  Record record() const;
  MachineKeys keys() const;
  bool has_address() const { return fs::exists(path_ / "address"); }
  void set_address(const std::string& address) const;
  void remove() const;

  /// The executor's settings, for ssh to reach this machine by its name.
  hosts::ExecutorSettings reach(const Ec2Backend& backend) const;

 private:
  static fs::path parent(const StoreFolder& store) { return store.root() / "machines"; }

  fs::path path_;
};

}  // namespace flowrun::cloud
