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

  /// Those of the variables that are set in this process.
  static Secrets from_variables(const std::vector<std::string>& names);
  Secrets only(const std::vector<std::string>& names) const;

  /// The name of one that the bytes hold. One of under 8 bytes may be there by chance, and is not
  /// looked for.
  std::optional<std::string> found_in(std::string_view bytes) const;
  /// Overwrites those that `found_in` finds with as many stars, which keeps CBOR valid.
  std::string masked(std::string bytes) const;

  /// These two exchange each value with its placeholder, "{secret:NAME}".
  std::string with_placeholders(std::string text) const;
  std::string with_values(std::string text) const;
};

}  // namespace flowrun
