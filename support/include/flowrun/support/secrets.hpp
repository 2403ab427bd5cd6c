#pragma once

// Internal to flowrun: any release may change what is here.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flowrun {

/// Values that must be stored nowhere, by the names of their variables.
struct Secrets {
  std::map<std::string, std::string> values{};

  /// Takes the values of the named variables that are set in this process.
  static Secrets from_variables(const std::vector<std::string>& names);
  Secrets only(const std::vector<std::string>& names) const;

  /// The name of a secret that the bytes hold. A secret of under 8 bytes may be there by chance,
  /// and is not looked for.
  std::optional<std::string> found_in(std::string_view bytes) const;
  /// Overwrites each secret that `found_in` looks for with as many stars, which keeps CBOR valid.
  std::string masked(std::string bytes) const;

  /// Replaces each value with its placeholder, "{secret:NAME}". `with_values` does the reverse.
  std::string with_placeholders(std::string text) const;
  std::string with_values(std::string text) const;
};

}  // namespace flowrun
