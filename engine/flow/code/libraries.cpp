#include "flow/code/libraries.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>

#include "model/code.hpp"

namespace flowrun {
namespace {

using namespace std::string_view_literals;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

constexpr std::array runtime_names{"libstdc++.so.6",  "libgcc_s.so.1",       "libc.so.6",
                                   "libm.so.6",       "libdl.so.2",          "librt.so.1",
                                   "libpthread.so.0", "ld-linux-x86-64.so.2"};

/// Returns null unless the library is loaded. No name means the executable.
void* find_loaded(const char* name) { return ::dlopen(name, RTLD_LAZY | RTLD_NOLOAD); }

const link_map& map_of(void* library) {
  link_map* map = nullptr;
  ::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return *map;
}

}  // namespace

bool is_flowruns_symbol(std::string_view symbol) {
  return starts_with_any(symbol, {"_ZN7flowrun", "_ZNK7flowrun"}) &&
         !symbol.starts_with("_ZN7flowrun5CodecI");
}

bool is_librarys_variable(std::string_view symbol) {
  return starts_with_any(
      readable_name(std::string(symbol)),
      {"DW.ref.", "__dso_handle", "std::", "flowrun::detail::", "cereal::detail::StaticObject",
       "fmt::", "nlohmann::", "c10::", "at::", "torch::"});
}

bool sets_process_state(std::string_view symbol) {
  constexpr std::array setters{"srand"sv, "srandom"sv,  "srand48"sv,   "setenv"sv,    "putenv"sv,
                               "chdir"sv, "unsetenv"sv, "setlocale"sv, "fesetround"sv};
  return std::ranges::count(setters, symbol) > 0 ||
         starts_with_any(symbol, {"_ZN7flowrun13on_task_start", "_ZNSt6locale6global",
                                  "_ZN2at7Context", "_ZN3c1017set_default_dtype"});
}

Libraries::Libraries()
    : load_address_(map_of(find_loaded(nullptr)).l_addr), linked_(needed_by(find_loaded(nullptr))) {
  for (const char* name : runtime_names) {
    if (void* library = find_loaded(name)) runtime_.push_back(library);
  }
}

std::vector<void*> Libraries::providing(const std::string& symbol) const {
  const auto provides = [&](void* library) { return ::dlsym(library, symbol.c_str()) != nullptr; };
  std::vector<void*> found;
  if (std::ranges::none_of(runtime_, provides))
    std::ranges::copy_if(linked_, std::back_inserter(found), provides);
  return found;
}

std::vector<void*> Libraries::needed_by(void* library) {
  std::uintptr_t strings = 0;
  std::vector<std::uintptr_t> offsets;
  for (const ElfW(Dyn)* entry = map_of(library).l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    if (entry->d_tag == DT_NEEDED) offsets.push_back(entry->d_un.d_val);
  }
  std::vector<void*> needed;
  for (const std::uintptr_t offset : offsets) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader keeps addresses as numbers
    const auto* name = reinterpret_cast<const char*>(strings + offset);
    if (std::ranges::count(runtime_names, std::string_view(name)) > 0) continue;
    if (void* found = find_loaded(name)) needed.push_back(found);
  }
  return needed;
}

fs::path Libraries::path_of(void* library) { return map_of(library).l_name; }

}  // namespace flowrun
