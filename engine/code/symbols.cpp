#include "code/symbols.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

namespace flowrun {
namespace {

using namespace std::string_view_literals;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

}  // namespace

std::string readable_name(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  std::string name;
  int depth = 0;
  for (const char letter : std::string_view(demangled ? demangled.get() : symbol.c_str())) {
    const bool opens = letter == '(' || letter == '<' || letter == '[';
    const bool closes = depth > 0 && (letter == ')' || letter == '>' || letter == ']');
    if (depth == 0 && !opens) name += letter;
    depth += static_cast<int>(opens) - static_cast<int>(closes);
  }
  // What is left of "int (anonymous namespace)::f<int>() const" is "int ::f const".
  if (name.ends_with(" const")) name.resize(name.rfind(' '));
  name.erase(name.find_last_not_of(' ') + 1);
  name.erase(0, name.rfind(' ') + 1);
  return name.substr(name.starts_with("::") ? 2 : 0);
}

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
