#include "flow/code/symbols.hpp"

#include <algorithm>
#include <array>

#include "model/code.hpp"

namespace flowrun {
namespace {

using namespace std::string_view_literals;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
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

}  // namespace flowrun
