#include "running/secrets.hpp"

#include <unistd.h>

#include <regex>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "plan/overrides.hpp"

namespace flowrun::cli {
namespace {

/// Gives the values of those that it has moved.
TextMap turn_variables_into_secrets(Plan& plan, const Plan& earlier, const Secrets& declared) {
  TextMap moved;
  for (Plan::Node& step : plan.nodes) {
    std::vector<std::string>& secrets = step.options.secrets;
    const Plan::Node* before = earlier.find_step(step.name);
    std::erase_if(step.options.environment, [&](const auto& entry) {
      const auto& [name, value] = entry;
      const bool is_declared = std::ranges::count(secrets, name) > 0;
      if ((before && std::ranges::count(before->options.environment, entry) > 0) ||
          !(is_declared || is_credential(name, value) || declared.found_in(value)))
        return false;
      if (moved.emplace(name, value).first->second != value)
        throw UsageError(fmt::format("the secret {} has two values; give one another name", name));
      if (!is_declared) secrets.push_back(name);
      return true;
    });
  }
  return moved;
}

}  // namespace

// A setting that is taken for a secret would be in no key, and so could give a stale result.
bool is_credential(std::string_view name, std::string_view value) {
  static const std::regex credential(
      "(token|secret|password|passwd|passphrase|(^|_)pass|(^|_)pat|"
      "(api|access|secret|private|auth)_?key)$");
  static const std::regex of_a_vocabulary(
      "(^|_)(pad|eos|bos|unk|sep|cls|mask|stop|start|end)_token$");
  static const std::regex address_with_password(R"(://[^/:@\s]*:[^/@\s]+@)");
  const std::string lower = lowercase(name);
  if (std::regex_search(std::string(value.substr(0, 2000)), address_with_password)) return true;
  if (value.empty() || parse_bool(value) || (value.size() < 6 && parse_number<double>(value)))
    return false;
  const bool may_be_random = value.size() >= 20 && std::ranges::count_if(value, ::isdigit) > 2;
  return (std::regex_search(lower, credential) && !std::regex_search(lower, of_a_vocabulary)) ||
         (lower.ends_with("_key") && may_be_random && value.find('/') == std::string_view::npos);
}

std::vector<std::string> credentials_in(const std::vector<std::string>& words) {
  const std::string command = fmt::to_string(fmt::join(words, " "));
  std::vector<std::string> names;
  for (char** entry = environ; *entry; ++entry) {
    const std::string name = split(*entry, '=').at(0);
    const Secrets one = Secrets::from_variables({name});
    if (one.found_in(command) && is_credential(name, one.values.at(name))) names.push_back(name);
  }
  return names;
}

void gather_secrets(Job& job, const Plan& earlier) {
  Secrets& secrets = job.resources.secrets;
  for (const Plan::Node& step : job.plan.nodes)
    secrets.values.merge(Secrets::from_variables(step.options.secrets).values);
  for (const auto& [name, value] : turn_variables_into_secrets(job.plan, earlier, secrets)) {
    secrets.values[name] = value;
    for (std::string& text : job.inputs.overrides) {
      if (const Override change = Override::parse(text); change.key == "env." + name)
        text = fmt::format("{}{}secret={}", change.step, change.step.empty() ? "" : ".", name);
    }
  }
}

void refuse_to_store_secrets(const Job& job, ArtifactStore& store) {
  const auto complaint = [](const std::string& name) {
    return fmt::format(
        "holds the secret {0}, which must not be stored; have the step read the "
        "variable {0} instead",
        name);
  };
  const Secrets& secrets = job.resources.secrets;
  if (const auto name = secrets.found_in(fmt::format("{} {} {}", job.inputs.plan,
                                                     fmt::join(job.inputs.overrides, " "),
                                                     fmt::join(job.run.tags, " "))))
    throw UsageError("an option, a tag or a constant of the flow " + complaint(*name));
  store.mask(secrets, [=](const std::string& name) {
    throw UsageError("what was given " + complaint(name));
  });
}

}  // namespace flowrun::cli
