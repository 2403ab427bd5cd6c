#pragma once

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/files.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "store/toml.hpp"

// Reading flowrun.toml so that every mistake is named with its line.

namespace flowrun {

/// One table of the file. It notes which keys it was asked for, to refuse all others.
class Section {
 public:
  Section(const toml::node& node, const fs::path& file) : node_(&node), file_(&file) {
    if (!node.is_table()) refuse(node, "expected a table");
  }

  [[noreturn]] void refuse(const toml::node& node, std::string_view problem) const {
    throw UsageError(fmt::format("{}:{}: {}", file_->native(), node.source().begin.line, problem));
  }

  const toml::node* find(const std::string& key) {
    if (std::ranges::count(known_, key) == 0) known_.push_back(key);
    return node_->as_table()->get(key);
  }

  /// Leaves `target` alone if the key is absent. `convert` may throw `UsageError`.
  template <class T, class Convert>
  void read(const std::string& key, T& target, Convert convert) {
    const toml::node* node = find(key);
    try {
      if (node) target = convert(*node);
    } catch (const UsageError& error) {
      refuse(*node, fmt::format("{}: {}", key, error.what()));
    }
  }

  /// Calls `read(key, node)` for each entry of a table whose keys are the user's own.
  template <class Read>
  void read_each(Read read) {
    for (const auto& [key, node] : *node_->as_table()) {
      const std::string name(key.str());
      try {
        read(name, node);
      } catch (const UsageError& error) {
        if (std::string_view(error.what()).starts_with(file_->native())) throw;
        refuse(node, fmt::format("{}: {}", name, error.what()));
      }
    }
  }

  void require(bool holds, std::string_view problem) const {
    if (!holds) refuse(*node_, problem);
  }

  void refuse_other_keys() const {
    for (const auto& [key, node] : *node_->as_table()) {
      if (std::ranges::count(known_, key.str()) > 0) continue;
      refuse(node, fmt::format("there is no key '{}'{}", key.str(), suggest(key.str(), known_)));
    }
  }

 private:
  const toml::node* node_;
  const fs::path* file_;
  std::vector<std::string> known_;
};

inline std::string toml_text(const toml::node& node) {
  if (!node.is_string()) throw UsageError("expected a string in quotes");
  return node.as_string()->get();
}

inline std::vector<std::string> toml_texts(const toml::node& node) {
  if (!node.is_array()) throw UsageError(R"(expected a list of strings, such as ["a", "b"])");
  std::vector<std::string> texts;
  for (const toml::node& element : *node.as_array()) texts.push_back(toml_text(element));
  return texts;
}

inline std::map<std::string, std::string> toml_text_map(const toml::node& node) {
  if (!node.is_table()) throw UsageError(R"(expected a table, such as { name = "value" })");
  std::map<std::string, std::string> entries;
  for (const auto& [key, value] : *node.as_table()) entries.emplace(key.str(), toml_text(value));
  return entries;
}

inline std::string checked_host(const std::string& host) {
  if (host.empty() || host.starts_with('-') || host.find_first_of(" \t\n") != std::string::npos)
    throw UsageError(fmt::format("'{}' is not the name of a host", host));
  return host;
}

inline bool toml_bool(const toml::node& node) {
  if (!node.is_boolean()) throw UsageError("expected true or false");
  return node.as_boolean()->get();
}

inline int toml_count(const toml::node& node) {
  const std::int64_t count = node.is_integer() ? node.as_integer()->get() : 0;
  if (count < 1 || count > INT32_MAX) throw UsageError("expected a whole number from 1");
  return static_cast<int>(count);
}

inline std::uint64_t toml_size(const toml::node& node) { return parse_size(toml_text(node)); }
inline auto toml_duration(const toml::node& node) { return parse_duration(toml_text(node)); }

}  // namespace flowrun
