#include <algorithm>

#include <flowrun/support/process.hpp>
#include <flowrun/support/secrets.hpp>

namespace flowrun {
namespace {

constexpr std::size_t shortest_unmistakable = 8;

void replace_each(std::string& text, std::string_view old, std::string_view fresh) {
  for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + fresh.size()))
    text.replace(at, old.size(), fresh);
}

std::string placeholder_of(const std::string& name) { return "{secret:" + name + "}"; }

/// The secrets as pairs of a value and its name, longest first, since a value may contain another.
auto longest_first(const Secrets& secrets, std::size_t shortest) {
  std::vector<std::pair<std::string, std::string>> sorted;
  for (const auto& [name, value] : secrets.values) {
    if (value.size() >= shortest) sorted.emplace_back(value, name);
  }
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& s) { return s.first.size(); });
  return sorted;
}

}  // namespace

Secrets Secrets::from_variables(const std::vector<std::string>& names) {
  Secrets secrets;
  for (const std::string& name : names) {
    if (const auto value = variable(name)) secrets.values[name] = *value;
  }
  return secrets;
}

Secrets Secrets::only(const std::vector<std::string>& names) const {
  Secrets chosen = *this;
  std::erase_if(chosen.values,
                [&](const auto& secret) { return std::ranges::count(names, secret.first) == 0; });
  return chosen;
}

std::optional<std::string> Secrets::found_in(std::string_view bytes) const {
  for (const auto& [value, name] : longest_first(*this, shortest_unmistakable)) {
    if (bytes.find(value) != std::string_view::npos) return name;
  }
  return std::nullopt;
}

std::string Secrets::masked(std::string bytes) const {
  for (const auto& [value, name] : longest_first(*this, shortest_unmistakable))
    replace_each(bytes, value, std::string(value.size(), '*'));
  return bytes;
}

std::string Secrets::with_placeholders(std::string text) const {
  // In two passes, since a value may be part of a placeholder. Text holds no NUL.
  const auto sorted = longest_first(*this, 4);
  const auto mark = [](std::size_t index) { return '\0' + std::to_string(index) + '\0'; };
  for (std::size_t i = 0; i < sorted.size(); ++i) replace_each(text, sorted[i].first, mark(i));
  for (std::size_t i = 0; i < sorted.size(); ++i)
    replace_each(text, mark(i), placeholder_of(sorted[i].second));
  return text;
}

std::string Secrets::with_values(std::string text) const {
  for (const auto& [name, value] : values) replace_each(text, placeholder_of(name), value);
  return text;
}

}  // namespace flowrun
