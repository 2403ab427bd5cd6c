#pragma once

#include <flowrun/support/process.hpp>

namespace flowrun::testing {

/// Changes environment variables, and puts them back when it ends.
class ScopedEnvironment {
 public:
  explicit ScopedEnvironment(const EnvironmentChanges& changes) {
    for (const auto& [name, value] : changes) set(name, value);
  }
  ScopedEnvironment(const ScopedEnvironment&) = delete;
  ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;
  ~ScopedEnvironment() { change_environment(originals_); }

  void set(const std::string& name, const std::optional<std::string>& value) {
    originals_.try_emplace(name, variable(name));
    change_environment({{name, value}});
  }

 private:
  EnvironmentChanges originals_;
};

}  // namespace flowrun::testing
