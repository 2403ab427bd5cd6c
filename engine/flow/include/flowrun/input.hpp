#pragma once

#include <optional>
#include <string>

#include <flowrun/flow.hpp>

namespace flowrun {
namespace detail {

/// A parameter that is given as an address. The coordinator puts the artifact in its place.
template <class T>
struct AddressOf {
  struct Tag {
    explicit operator std::string() const { return "address<" + type_tag<T>() + ">"; }
  };
  static constexpr Tag artifact_type{};

  std::string address{};

  void serialize(auto& archive) { archive(CEREAL_NVP(address)); }
};

}  // namespace detail

/// A parameter whose value is an artifact of an earlier run in the same store, of any flow. The
/// user gives it as `--NAME FLOW/RUN/TASK/ARTIFACT`; with no `fallback` address it is required.
///
/// The address is looked up, and the type checked, before any task runs. Nothing is copied. Tasks'
/// keys hold the artifact's content, and a resumed run keeps it even if `latest` has moved on.
template <Storable T>
Value<T> input(Flow& flow, const std::string& name, const std::optional<std::string>& fallback = {},
               const std::string& help = {}, detail::Where where = detail::Where::current()) {
  using Given = detail::AddressOf<T>;
  const Value<Given> given = fallback ? flow.param<Given>(name, {*fallback}, help, {}, where)
                                      : flow.required<Given>(name, help, {}, where);
  return Value<T>(given.id());
}

}  // namespace flowrun
