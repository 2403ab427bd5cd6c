#include <flowrun/steps/model.hpp>

#include "models/random_state.hpp"

namespace flowrun::steps {

CallableModule AnyModel::copy_to(torch::Device device) const {
  const torch::Tensor random = random_state(torch::kCPU);
  CallableModule copy = build_();
  set_random_state(torch::kCPU, random);

  load_weights(*copy.module, weights_of(*module_));
  copy.module->to(device);
  Modes::of(*module_).apply_to(*copy.module);
  return copy;
}

Modes Modes::of(const torch::nn::Module& module) {
  Modes modes;
  if (!module.is_training()) modes.evaluating.insert("");
  for (const auto& inner : module.named_modules("", false)) {
    if (!inner.value()->is_training()) modes.evaluating.insert(inner.key());
  }
  for (const auto& parameter : module.named_parameters()) {
    if (!parameter.value().requires_grad()) modes.frozen.insert(parameter.key());
  }
  return modes;
}

// Setting a module's mode sets that of all below it, and parents come before their children.
void Modes::apply_to(torch::nn::Module& module) const {
  module.train(!evaluating.contains(""));
  for (const auto& inner : module.named_modules("", false))
    inner.value()->train(!evaluating.contains(inner.key()));
  for (const auto& parameter : module.named_parameters()) {
    if (parameter.value().defined())
      parameter.value().set_requires_grad(!frozen.contains(parameter.key()));
  }
}

std::string describe(const torch::nn::Module& module) {
  const std::string& name = module.name();
  const std::size_t scope = name.rfind("::", name.find('<'));
  return c10::str(scope == std::string::npos ? name : name.substr(scope + 2), ", ",
                  weights_of(module).count(), " weights");
}

}  // namespace flowrun::steps
