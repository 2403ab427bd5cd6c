#include <cmath>

#include <fmt/format.h>

#include <flowrun/wiring/study.hpp>

namespace flowrun {

Scalar Trial::suggest(const std::string& name, const Domain& domain) try {
  if (const auto known = domains_.find(name); known != domains_.end()) {
    if (known->second != domain) throw Error("the trial has asked for it with another range");
    return parameters_.at(name);
  }
  domain.check();
  const Scalar value = ask(name, domain);
  domains_[name] = domain;
  return parameters_[name] = value;
} catch (const Error& error) {
  throw Error(fmt::format("the hyperparameter '{}': {}", name, error.what()));
}

std::vector<Artifact> detail::with_parameters(Trial& trial, std::vector<Artifact> results) {
  if (std::isnan(load_artifact<double>(trial.store(), results.at(0))))
    throw Error("the score is NaN");
  results.insert(results.begin() + 1, save_artifact(trial.store(), trial.parameters()));
  return results;
}

}  // namespace flowrun
