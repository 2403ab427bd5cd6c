#pragma once

// Part of <flowrun/flow.hpp>; include that.

#include <functional>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/wiring/value.hpp>

namespace flowrun {

/// Refuses a parameter's value, before any task runs, by throwing an exception that says why.
template <class T>
using Check = std::function<void(const std::type_identity_t<T>&)>;

namespace detail {

template <class T>
concept FileOrFolder = std::same_as<T, File> || std::same_as<T, Directory>;

/// A parameter as the user gives it. Files come as paths, and the coordinator stores them.
template <class T>
auto as_given(const T& value) {
  if constexpr (FileOrFolder<T>) {
    return value.path();
  } else if constexpr (requires {
                         requires FileOrFolder<typename T::value_type>;
                         value.size();
                       }) {
    std::vector<fs::path> paths;
    paths.reserve(value.size());
    for (const auto& file : value) paths.push_back(file.path());
    return paths;
  } else {
    return value;
  }
}

template <class T, class Given>
T from_given(const Given& given) {
  if constexpr (std::same_as<Given, std::vector<fs::path>>) {
    return T(given.begin(), given.end());
  } else {
    return T(given);
  }
}

template <class T>
ParameterDeclaration declare_parameter(const std::string& name, const std::string& help,
                                       const std::optional<T>& fallback, Check<T> check) {
  static_assert(Storable<T>,
                "flowrun: a parameter is a number, string, bool, container, File, Directory, or a "
                "struct with a cereal serialize function");
  const auto start = as_given(fallback.value_or(T{}));
  ParameterDeclaration declaration{
      .name = name,
      .help = help,
      .type = type_tag<T>(),
      .parse = [start, check = std::move(check)](std::string_view cbor) {
        const auto given = decode(cbor, start);
        if (check) check(from_given<T>(given));
        return encode(given);
      }};
  if (fallback) declaration.encode_default = [start] { return encode(start); };
  return declaration;
}

}  // namespace detail
}  // namespace flowrun
