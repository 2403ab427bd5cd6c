#include "client/address.hpp"

#include <algorithm>
#include <cstdint>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

bool is_run_alias(std::string_view word) {
  return word == Address::latest || word == Address::latest_successful ||
         word.starts_with(Address::tag_mark);
}

}  // namespace

bool Address::names_run(std::string_view word) {
  return is_run_alias(word) || parse_number<std::int64_t>(word);
}

Address Address::parse(std::string_view text) {
  std::vector<std::string> parts = split(text.substr(0, text.find_last_not_of('/') + 1), '/');
  const bool has_gap = std::ranges::count(parts, "") > 0;
  // `latest/3` is a run of a flow that is called "latest".
  if (!parts.empty() && is_run_alias(parts[0]) && (parts.size() == 1 || !names_run(parts[1])))
    parts.insert(parts.begin(), "");
  // The name of a file of a run's code is a path.
  for (; parts.size() > 4 && parts[2] == code_task; parts.erase(parts.begin() + 4))
    parts[3] += "/" + parts[4];
  if (parts.size() > 4 || has_gap) {
    throw UsageError(
        fmt::format("'{}' is not an address, which is FLOW/RUN/TASK/ARTIFACT or its start", text));
  }
  parts.resize(4);
  return {parts[0], parts[1], parts[2], parts[3]};
}

}  // namespace flowrun
