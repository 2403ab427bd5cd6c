#pragma once

// Internal to flowrun, but for `Codec`: any release may change the rest.

#include <array>
#include <concepts>
#include <filesystem>
#include <optional>
#include <ranges>
#include <string>
#include <tuple>
#include <type_traits>
#include <variant>

#include <flowrun/artifacts/store.hpp>

namespace flowrun {

/// Specialise this for a type that stores itself, as files and tensors do:
///
///     static std::string type();
///     static Artifact save(ArtifactStore&, const T&);
///     static T load(ArtifactStore&, const Artifact&);
///
/// Numbers, strings, standard containers and structs with a cereal `serialize` need none.
template <class T>
struct Codec;

// The kinds of C++ type that are stored in different ways.
namespace kinds {

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

template <class T>
concept Custom = requires { Codec<T>::type(); };
template <class T>
concept Text = std::same_as<T, std::string> || std::same_as<T, std::filesystem::path>;
template <class T>
concept Number = std::is_arithmetic_v<T> && !std::same_as<T, bool> && sizeof(T) <= 8;
template <class T>
concept Optional = is_instance<T, std::optional>;
template <class T>
concept Variant = is_instance<T, std::variant>;
template <class T>
concept Tuple = is_instance<T, std::tuple> || is_instance<T, std::pair>;
template <class T>
concept FixedList = std::ranges::range<T> &&
                    (std::is_bounded_array_v<T> || requires { std::tuple_size<T>::value; });
template <class T>
concept Container = std::ranges::range<T> && !Text<T> && requires { typename T::allocator_type; };
template <class T>
concept Map = Container<T> && requires { typename T::mapped_type; };
/// A map that fits a JSON object: its keys are unique strings.
template <class T>
concept Dictionary = Map<T> && requires(T map, std::string key) {
  requires std::same_as<typename T::key_type, std::string>;
  map.at(key);
};
template <class T>
concept List = FixedList<T> || (Container<T> && !Dictionary<T>);
template <class T>
concept PackedList =
    List<T> && std::ranges::contiguous_range<T> && Number<std::ranges::range_value_t<T>>;

template <class T>
struct ElementOf {
  using Type = std::ranges::range_value_t<T>;
};
template <Map T>
struct ElementOf<T> {
  using Type = std::pair<typename T::key_type, typename T::mapped_type>;
};
template <class T>
using Element = ElementOf<T>::Type;

}  // namespace kinds
}  // namespace flowrun
