#include "catalog/records.hpp"

#include <flowrun/support/text.hpp>

namespace flowrun {

std::map<std::string, Artifact> RunInputs::parameter_values() const {
  std::map<std::string, Artifact> values;
  for (const auto& [name, parameter] : parameters) values.emplace(name, parameter.value);
  return values;
}

std::vector<std::size_t> TaskRecord::indices() const {
  std::vector<std::size_t> numbers;
  const std::vector<std::string> parts = split(name, '.');
  for (std::size_t i = 1; i < parts.size(); ++i)
    numbers.push_back(parse_number<std::size_t>(parts[i]).value());
  return numbers;
}

}  // namespace flowrun
