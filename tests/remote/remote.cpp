#include "remote/remote.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <flowrun/support/text.hpp>

namespace flowrun::testing {

void skip_or_fail(const std::string& obstacle) {
  ASSERT_FALSE(nonempty_variable("CI")) << obstacle;
  GTEST_SKIP() << obstacle;
}

Remote::Remote() {
  environment["FLOWRUN_CONFIG"] = std::nullopt;
  environment["XDG_CONFIG_HOME"] = path("config");
  // Installing takes seconds, so tests share the environments of their hosts.
  fs::create_directories(fs::path(SHARED_FOLDER) / "environments");
  for (const char* host : {"gpu1", "gpu2", "login"}) {
    fs::create_directories(site(host));
    fs::create_directory_symlink(fs::path(SHARED_FOLDER) / "environments",
                                 site(host) / "environments");
  }
  std::string profile = "echo Welcome\n";
  for (char** entry = environ; *entry; ++entry) {  // So that hosts reach the same package mirror.
    const std::string text = *entry;
    const std::string name = lowercase(text.substr(0, text.find('=')));
    const auto is_in_name = [&](const char* part) { return name.find(part) != std::string::npos; };
    if (name == "path" || std::ranges::any_of(std::array{"mamba", "condarc", "proxy", "cert",
                                                         "ca_bundle", "npm_config", "flowrun_data"},
                                              is_in_name))
      profile += "export " + shell_quoted(text) + "\n";
  }
  write("profile", profile + fmt::format(R"(cd {}/"${{TEST_HOST:-login}}"
      export FLOWRUN_GPUS=0,1 FLOWRUN_GPU_LEASES="$PWD/leases" FLOWRUN_DATA_SOURCES=packages
      )",
                                         shell_quoted(path("homes").native())));
}

std::string Remote::common_keys() const {
  return fmt::format("folder = 'my site'\nsetup = '. {}'\nssh_options = ['-F', '{}']\n",
                     path("profile").native(), ssh ? ssh->client_config().native() : "/dev/null");
}

void Remote::use_lab(const std::string& more_keys) {
  if (const auto obstacle = SshServer::obstacle()) {
    skip_or_fail(*obstacle);
    return;
  }
  ssh.emplace();
  const char* hosts = more_keys.starts_with("hosts") ? "" : "hosts = ['gpu1', 'gpu2']\n";
  configure("[executors.lab]\ntype = 'ssh'\n" + common_keys() + hosts + more_keys);
}

void Remote::use_cluster(const std::string& more_keys) {
  if (const auto obstacle = SlurmCluster::obstacle()) {
    skip_or_fail(*obstacle);
    return;
  }
  slurm.emplace();
  write("profile", read("profile") + "export SLURM_CONF=" + slurm->config().native() + "\n");
  configure("[executors.cluster]\ntype = 'slurm'\n" + common_keys() + more_keys);
}

void Remote::configure(const std::string& text) const {
  write("flowrun.toml", read("flowrun.toml") + text + "\n");
}

std::string Remote::here(const std::string& script) const {
  return "cd " + shell_quoted(work.path().native()) + "; " + script;
}

}  // namespace flowrun::testing
