#pragma once

#include <algorithm>

#include "common/cli.hpp"

namespace flowrun::testing {

inline fs::path fixtures_folder() { return FIXTURES; }

inline Words releases() {
  Words names;
  for (const fs::directory_entry& entry : fs::directory_iterator(fixtures_folder())) {
    if (fs::exists(entry.path() / "flow.cpp")) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

/// Works on a copy of one release's store, with today's build of its flow where its runs expect it.
class Fixture : public Cli, public ::testing::WithParamInterface<std::string> {
 public:
  Fixture() {
    fs::copy(folder / "store", path("store"), fs::copy_options::recursive);
    fs::create_symlink(built_program("keepsake-" + GetParam()), path("flow"));
  }

  static std::string name_of_test(const ::testing::TestParamInfo<std::string>& release) {
    std::string name = release.param;
    std::ranges::replace(name, '.', '_');
    return name;
  }

  const fs::path folder = fixtures_folder() / GetParam();
};

}  // namespace flowrun::testing
