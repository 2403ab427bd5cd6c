#pragma once

// Part of <flowrun/flow.hpp>; include that.

#include <flowrun/wiring/value.hpp>

namespace flowrun {

template <class Body>
struct Arm {
  std::optional<std::string> label;
  Body body;
};

/// The arm for a selector equal to `label`: a string, an integer, an enumerator or a bool.
template <class Label, class Body>
Arm<Body> when(const Label& label, Body body) {
  if constexpr (std::convertible_to<Label, std::string>) {
    return {encode(std::string(label)), std::move(body)};
  } else {
    return {encode(label), std::move(body)};
  }
}

/// The arm for a selector that no other arm has.
template <class Body>
Arm<Body> otherwise(Body body) {
  return {std::nullopt, std::move(body)};
}

namespace detail {

/// What a block's body returned, as a tuple of handles.
template <class Returned>
auto as_values(const Returned& returned) {
  if constexpr (IsValue<Returned>) {
    return std::tuple<Value<typename Returned::Type>>(returned);
  } else if constexpr (kinds::Tuple<Returned>) {
    return std::apply([](const auto&... each) { return std::tuple_cat(as_values(each)...); },
                      returned);
  } else {
    static_assert(std::same_as<Returned, Done> || std::same_as<Returned, Call<>>,
                  "flowrun: the body of a block returns a Value, a tuple of them, or nothing; "
                  "name a step's several results with .as()");
    return std::tuple();
  }
}

/// Wires the current body by calling it, leaves it, and gives its results.
template <class Body, class... Argument>
auto wire_body(Builder& builder, Body&& body, Argument... argument) {
  if constexpr (std::is_void_v<std::invoke_result_t<Body, Argument...>>) {
    body(argument...);
    builder.leave_body({});
    return std::tuple();
  } else {
    const auto results = as_values(body(argument...));
    std::apply([&](auto... each) { builder.leave_body({each.id()...}); }, results);
    return results;
  }
}

template <class T>
using ListOf = std::vector<T>;

/// Gives a block one output, of type `Wrap<T>`, for each result of its body.
template <template <class> class Wrap, class... Types>
auto block_outputs(Builder& builder, NodeId block, const std::tuple<Value<Types>...>& /*results*/) {
  if constexpr (sizeof...(Types) == 0) {
    return Done(builder.completion_of(block));
  } else {
    return std::apply(handles<Wrap<Types>...>, add_outputs<Wrap<Types>...>(builder, block));
  }
}

}  // namespace detail
}  // namespace flowrun
