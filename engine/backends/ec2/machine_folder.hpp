#pragma once

#include "backends/ec2/boot.hpp"
#include "backends/ec2/ec2.hpp"
#include "store/store_folder.hpp"

namespace flowrun::cloud {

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
  /// Makes new keys too.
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
