#include "backends/ec2/machine_folder.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/text.hpp>

namespace flowrun::cloud {
namespace {

/// ssh splits an option's value at spaces, and expands percent signs.
std::string ssh_path_option(std::string_view option, const fs::path& path) {
  std::string escaped;
  for (const char letter : path.native()) {
    if (letter == '%') escaped += '%';
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return fmt::format(R"(-o{}="{}")", option, escaped);
}

}  // namespace

Names MachineFolder::names(const StoreFolder& store) {
  Names found;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent(store), absent)) {
    if (MachineFolder(store, entry.path().filename()).exists())
      found.push_back(entry.path().filename());
  }
  return found;
}

void MachineFolder::create(const Record& record) const {
  create_folders(path_);
  fs::permissions(path_, fs::perms::owner_all);
  for (const char* key : {"login", "host"}) {
    const Captured made = run_and_capture(
        {.arguments = {"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name(), "-f", key},
         .folder = path_});
    if (!made.status.ok()) throw Error("cannot make an SSH key: " + one_line(trim(made.output)));
  }
  write_file(path_ / "known_hosts", name() + " " + read_file(path_ / "host.pub"));
  write_file(path_ / "machine.json",
             Document{{"region", record.region}, {"type", record.type}}.dump());
}

MachineFolder::Record MachineFolder::record() const {
  const Document stored = Document::parse(read_file(path_ / "machine.json"), nullptr, false);
  return {text_at(stored, "/region"), text_at(stored, "/type")};
}

MachineKeys MachineFolder::keys() const {
  return {std::string(trim(read_file(path_ / "login.pub"))), read_file(path_ / "host"),
          std::string(trim(read_file(path_ / "host.pub")))};
}

void MachineFolder::set_address(const std::string& address) const {
  write_file(path_ / "address", address);
}

void MachineFolder::remove() const {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

hosts::ExecutorSettings MachineFolder::reach(const Ec2Backend& backend) const {
  hosts::ExecutorSettings settings = backend;
  settings.setup = machine_setup(backend);
  settings.runner_options = backend.cloud.image;
  settings.ssh_options.insert(
      settings.ssh_options.end(),
      {"-oHostName=" + read_file(path_ / "address"), fmt::format("-oUser={}", machine_user),
       ssh_path_option("IdentityFile", path_ / "login"), "-oIdentitiesOnly=yes",
       ssh_path_option("UserKnownHostsFile", path_ / "known_hosts"), "-oHostKeyAlias=" + name(),
       "-oStrictHostKeyChecking=yes", "-oCheckHostIP=no", "-oUpdateHostKeys=no",
       "-oControlPath=none"});
  return settings;
}

}  // namespace flowrun::cloud
