#include "backends/ec2/machine_folder.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/document.hpp>
#include <flowrun/support/text.hpp>

#include "backends/hosts/messages.hpp"

namespace flowrun::cloud {
namespace {

/// It needs nothing of flowrun on the machine, so it works even if that never arrives. It returns
/// when the machine is to end. The first connection is given five minutes more.
constexpr std::string_view watch_script = R"sh(cd
is_held() {{ [ -e "$1" ] && ! flock -n "$1" true; }}
renew() {{ touch .flowrun-renewed; end=$(($(date +%s) + {lifetime_seconds})); }}
ends_within() {{ [ "$(($(date +%s) + $1))" -ge "$end" ]; }}
warn_jobs() {{ for orders in {folder}/jobs/*/orders; do touch "$orders/leave" 2>/dev/null; done; }}
ask_ec2() {{
  path=$1; shift
  curl -fsm 2 --noproxy '*' "$@" "${{AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}}/latest/$path"
}}
is_reclaimed() {{
  {is_spot} && [ "$AWS_EC2_METADATA_DISABLED" != true ] &&
    token=$(ask_ec2 api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60') &&
    ask_ec2 meta-data/spot/instance-action -H "X-aws-ec2-metadata-token: $token" >/dev/null
}}
deliver() {{ (cd {folder} && [ -e farewell ] || exit 0; sh farewell); }}
renew
quiet=-300
while :; do
  sleep 1
  if is_held .flowrun-watched; then renew; fi
  if is_held .flowrun-in-use; then quiet=0; else quiet=$((quiet + 1)); fi
  if is_reclaimed; then
    warn_jobs
    is_held .flowrun-watched || deliver
  elif ends_within {delivery_seconds}; then
    deliver
    exit
  elif ends_within $((2 * {delivery_seconds})); then
    warn_jobs
  fi
  if [ "$quiet" -ge {patience_seconds} ] && deliver && ! is_held .flowrun-in-use; then exit; fi
done
)sh";

/// For a watch that hangs or is killed.
constexpr std::string_view backstop_script =
    R"sh([ -n "$(find ~{user}/.flowrun-renewed -newermt '-{lifetime_seconds} seconds')" ] || shutdown -h now)sh";

/// A daemon that `setup` starts must not inherit the locks, or the machine would never end.
constexpr std::string_view setup_script =
    R"sh(exec {in_use}>>.flowrun-in-use {watched}>>.flowrun-watched && flock -s {in_use} && flock -s {watched}
{{ :
{setup}
}} {in_use}>&- {watched}>&-
if ! command -v micromamba && ! command -v mamba && ! command -v conda && ! [ -x ~/.local/bin/micromamba ]; then
  curl -fsSL --retry 5 --create-dirs -o ~/.local/bin/micromamba \
    https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64 &&
    chmod +x ~/.local/bin/micromamba
fi >/dev/null)sh";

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

std::string user_data_for(const Ec2Backend& settings, const MachineKeys& keys) {
  using namespace std::chrono;
  const seconds lifetime = ceil<seconds>(settings.cloud.lifetime);
  const seconds for_delivery = std::min<seconds>(lifetime / 4, minutes(10));
  const std::string watch = fmt::format(
      watch_script, fmt::arg("lifetime_seconds", lifetime.count()),
      fmt::arg("delivery_seconds", for_delivery.count()), fmt::arg("is_spot", settings.cloud.spot),
      fmt::arg("patience_seconds", ceil<seconds>(settings.patience).count()),
      fmt::arg("folder", shell_quoted(settings.folder)));
  const std::string watch_then_end =
      fmt::format(R"(runuser -u {} -- sh -c "$0"; shutdown -h now)", machine_user);

  const std::string backstop = fmt::format(backstop_script, fmt::arg("user", machine_user),
                                           fmt::arg("lifetime_seconds", lifetime.count()));

  Document config;
  config["users"].push_back({{"name", machine_user},
                             {"shell", "/bin/bash"},
                             {"groups", "docker"},
                             {"ssh_authorized_keys", hosts::Names{keys.login_public}}});
  config["ssh_keys"] = {{"ed25519_private", keys.host_private},
                        {"ed25519_public", keys.host_public}};
  // The backstop timer and the per-boot script both run again after a reboot.
  config["bootcmd"].push_back(hosts::Names{"systemd-run", "--no-block",
                                           fmt::format("--on-active={}", lifetime.count()),
                                           "--on-unit-active=10min", "sh", "-c", backstop});
  config["write_files"].push_back(
      {{"path", "/var/lib/cloud/scripts/per-boot/flowrun"},
       {"permissions", "0755"},
       {"content", fmt::format("#!/bin/sh\nexec setsid --fork sh -c {} {}\n",
                               shell_quoted(watch_then_end), shell_quoted(watch))}});
  return "#cloud-config\n" + config.dump(2) + "\n";  // JSON is YAML.
}

std::string machine_setup(const Ec2Backend& settings) {
  return fmt::format(setup_script, fmt::arg("in_use", hosts::in_use_descriptor),
                     fmt::arg("watched", hosts::watched_descriptor),
                     fmt::arg("setup", settings.setup));
}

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
