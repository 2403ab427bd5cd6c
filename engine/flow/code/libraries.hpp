#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// Whether the symbol is in flowrun's namespace, and is no `Codec`, which users write too.
bool is_flowruns_symbol(std::string_view symbol);

/// Libraries' headers define caches and registries, which tie no step to the code that fills them.
bool is_librarys_variable(std::string_view symbol);

/// Whether calling this function before the steps start can change what any step gives.
bool sets_process_state(std::string_view symbol);

/// The shared libraries that this process has loaded. The C and C++ runtime is not counted among
/// them, so that an update of the system retrains nothing.
class Libraries {
 public:
  Libraries();

  /// What to add to an address in the executable's file to get one in this process.
  std::uintptr_t load_address() const { return load_address_; }

  /// The libraries that the executable names.
  const std::vector<void*>& linked() const { return linked_; }
  /// The `linked` libraries through which the symbol can be found.
  std::vector<void*> providing(const std::string& symbol) const;

  static std::vector<void*> needed_by(void* library);
  static fs::path path_of(void* library);

 private:
  std::uintptr_t load_address_;
  std::vector<void*> runtime_;
  std::vector<void*> linked_;
};

}  // namespace flowrun
