#include "runtime/secrets.hpp"

#include <unistd.h>

#include <regex>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/artifacts/store.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

#include "model/options.hpp"

namespace flowrun {
namespace {

/// Names such as "resnet50_imagenet1k_v2" are made of short words.
bool looks_random(std::string_view value) {
  static const std::regex random(
      "(?=[a-z]*[A-Z0-9])[A-Za-z0-9]{16}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}");
  return value.find_first_of("/ ") == std::string_view::npos &&
         std::regex_search(std::string(value.substr(0, 200)), random);
}

/// Whether a variable is plainly a password, a token or a key, such as `HF_TOKEN`.
/// A setting that is taken for a secret would be in no key, and so could give a stale result.
bool is_credential(std::string_view name, std::string_view value) {
  static const std::regex credential(
      "(token|secret|password|passwd|passphrase|webhook(_url)?|(db|user|admin|root|smtp)_pass|"
      "(api|access|secret|private|auth)_?key)$");
  static const std::regex credential_if_random("_(key|pat|pass)$");
  static const std::regex setting(
      "(^|_)((pad|eos|bos|unk|sep|cls|mask|stop|start|end)_token|"
      "(data|dataset|model|run|cache|object|s3|sort|public)_key)$");
  static const std::regex address_with_password(R"(://[^/:@\s]*:[^/@\s]+@)");
  const std::string lower = lowercase(name);
  if (std::regex_search(std::string(value.substr(0, 2000)), address_with_password)) return true;
  if (value.empty() || parse_bool(value) || (value.size() < 6 && parse_number<double>(value)))
    return false;
  return !std::regex_search(lower, setting) &&
         (std::regex_search(lower, credential) ||
          (std::regex_search(lower, credential_if_random) && looks_random(value)));
}

Secrets own_credentials() {
  Secrets credentials;
  for (const auto& [name, value] : all_variables()) {
    if (value.size() >= 8 && is_credential(name, value)) credentials.values[name] = value;
  }
  return credentials;
}

/// Gives the values of those that it has moved.
hosts::TextMap turn_variables_into_secrets(Plan& plan, const Plan& earlier,
                                           const Secrets& declared) {
  hosts::TextMap moved;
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

std::vector<std::string> overrides_for_credentials(const std::vector<std::string>& words,
                                                   const Secrets& declared) {
  std::string command = declared.masked(fmt::to_string(fmt::join(words, " ")));
  std::vector<std::string> overrides;
  for (const auto& [name, value] : own_credentials().values) {
    if (const Secrets one{{{name, value}}}; one.found_in(command)) {
      overrides.push_back("secret=" + name);
      command = one.masked(command);
    }
  }
  static const std::regex setting(R"((?:--([\w-]{1,50})[= ]|\b(\w{1,50})=)['"]?([\w.+-]{16,500}))");
  for (std::sregex_iterator next(command.begin(), command.end(), setting), end; next != end;
       ++next) {
    const std::smatch& match = *next;
    std::string name = match[1].matched ? "ARGUMENT_" + match.str(1) : match.str(2);
    for (char& letter : name)
      letter = letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
    if (!looks_random(match.str(3)) || !is_credential(name, match.str(3))) continue;
    overrides.push_back(fmt::format("env.{}={}", name, match.str(3)));
  }
  return overrides;
}

bool sets_credential(const std::string& override) {
  const Override change = Override::parse(override);
  return change.key.starts_with("env.") && is_credential(change.key.substr(4), change.value);
}

Secrets secrets_of(const Plan& plan) {
  Secrets secrets = own_credentials();
  // Short undeclared credentials are dropped: a password like "postgres" is also a word in results.
  std::erase_if(secrets.values, [](const auto& secret) { return secret.second.size() < 16; });
  for (const Plan::Node& step : plan.nodes)
    secrets.values.merge(Secrets::from_variables(step.options.secrets).values);
  return secrets;
}

void gather_secrets(RunSpec& spec, const Plan& earlier) {
  Secrets& secrets = spec.resources.secrets = secrets_of(spec.plan);
  for (const Hook& hook : spec.config.hooks)
    secrets.values.merge(Secrets::from_variables({hook.variable}).values);
  for (const auto& [name, value] : turn_variables_into_secrets(spec.plan, earlier, secrets)) {
    tell(fmt::format("flowrun: {} is kept as a secret, so its value is not stored\n", name));
    secrets.values[name] = value;
    for (std::string& text : spec.inputs.overrides) {
      if (const Override change = Override::parse(text); change.key == "env." + name)
        text = fmt::format("{}{}secret={}", change.step, change.step.empty() ? "" : ".", name);
    }
  }
  for (const Plan::Node& step : spec.plan.nodes)
    spec.resources.declared_secrets.insert(step.options.secrets.begin(),
                                           step.options.secrets.end());
}

void refuse_to_store_secrets(const RunSpec& spec, ArtifactStore& store) {
  const auto complaint = [](const std::string& name) {
    return fmt::format(
        "holds the secret {0}, which must not be stored; have the step read the "
        "variable {0} instead",
        name);
  };
  const Secrets& secrets = spec.resources.secrets;
  if (const auto name = secrets.found_in(fmt::format("{} {} {}", spec.inputs.plan,
                                                     fmt::join(spec.inputs.overrides, " "),
                                                     fmt::join(spec.run.tags, " "))))
    throw UsageError("an option, a tag or a constant of the flow " + complaint(*name));
  store.mask(secrets, [=](const std::string& name, const std::string& file) {
    throw UsageError((file.empty() ? "its value " : file + " ") + complaint(name));
  });
}

}  // namespace flowrun
