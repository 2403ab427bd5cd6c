#include "model/code.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include <fmt/format.h>

#include <flowrun/artifacts/file.hpp>

namespace flowrun {

Digest Code::fingerprint() const {
  Hasher hasher;
  hasher.field(machine);
  for (const auto& [name, version] : files) hasher.field(name).field(version);
  return hasher.finish();
}

std::string version_of(const fs::path& file) {
  std::error_code error;
  if (fs::is_directory(file, error)) {
    Hasher hasher;
    for (const auto& [name, type] : list_folder(file)) {
      if (type != fs::file_type::regular) continue;
      const auto date = fs::last_write_time(file / name).time_since_epoch().count();
      hasher.field(name).field(fmt::format("{} bytes at {}", fs::file_size(file / name), date));
    }
    return hasher.finish().hex();
  }
  const std::uint64_t size = fs::file_size(file, error);
  if (error) return "";
  if (const auto bytes = size <= largest_code_file ? try_read_file(file) : std::nullopt)
    return Digest::of(*bytes).hex();
  const auto date = fs::last_write_time(file, error).time_since_epoch().count();
  return Digest::of(fmt::format("{} bytes at {}", size, date)).hex();
}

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

}  // namespace flowrun
