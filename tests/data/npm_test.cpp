#include <fmt/format.h>

#include "common/throws.hpp"
#include "loopback_server.hpp"
#include "toy_data.hpp"

namespace flowrun::testing {
namespace {

/// The real npm, which the user's configuration points at a registry on this machine.
struct Npm : ToyData {
  LoopbackServer registry;
  const fs::path script_ran = work.path() / "script-ran";
  const std::string package = archive_of(
      {{"package/package.json",
        fmt::format(R"({{"name": "toy", "version": "1.0.0", "scripts": {{"prepack": "touch {0}",
                         "prepare": "touch {0}", "install": "touch {0}"}}}})",
                    script_ran.native())},
       {"package/images.bin", images},
       {"package/labels.bin", labels}});

  Npm() {
    registry.serve("/toy", fmt::format(R"({{"name": "toy", "versions": {{"1.0.0": {{"name": "toy",
                                            "version": "1.0.0", "dist": {{"tarball": "{}/toy.tgz"}}}}}}}})",
                                       registry.address()));
    use_sources("packages");
    use_registry(registry.address());
  }

  void use_registry(const std::string& address) {
    // npm reads its variables in either case, and they would beat the file.
    for (const char* name : {"npm_config_registry", "NPM_CONFIG_REGISTRY", "npm_config_cache",
                             "NPM_CONFIG_CACHE", "NPM_CONFIG_USERCONFIG"}) {
      environment.set(name, std::nullopt);
    }
    environment.set("npm_config_userconfig",
                    put("npmrc", fmt::format("registry={}\nnoproxy=127.0.0.1\ncache={}\n", address,
                                             (work.path() / "npm-cache").native())));
  }
};

TEST_F(Npm, FetchesFromTheUsersRegistryAndRunsNoScript) {
  registry.serve("/toy.tgz", package);
  expect_toy_in(find());
  EXPECT_FALSE(fs::exists(script_ran));
  EXPECT_EQ(last_progress, std::pair(package.size(), package.size()));
}

TEST_F(Npm, PassesOnItsComplaint) {
  const ClosedPort closed;
  use_registry(closed.address());
  EXPECT_ERROR(find(), "ECONNREFUSED");
}

TEST_F(Npm, IsStoppedWhenTheRegistryStalls) {
  registry.stall("/toy.tgz", package);
  environment.set("FLOWRUN_DATA_TIMEOUT", "1s");
  EXPECT_ERROR(find(), "`npm pack toy@1.0.0`: it received nothing for 1");
  EXPECT_THAT(cache_contents(), ::testing::IsEmpty());
}

}  // namespace
}  // namespace flowrun::testing
