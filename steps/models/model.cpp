#include <flowrun/steps/model.hpp>

#include "models/random_state.hpp"

namespace flowrun::steps {

CallableModule AnyModel::copy_to(torch::Device device) const {
  const torch::Tensor random = random_state(torch::kCPU);
  CallableModule copy = build_();
  set_random_state(torch::kCPU, random);

  load_weights(*copy.module, weights_of(*module_));
  copy.module->to(device);
  const auto originals = module_->named_parameters();
  for (const auto& parameter : copy.module->named_parameters()) {
    parameter.value().set_requires_grad(originals[parameter.key()].requires_grad());
  }
  return copy;
}

std::string describe(const torch::nn::Module& module) {
  const std::string& name = module.name();
  const std::size_t scope = name.rfind("::", name.find('<'));
  return c10::str(scope == std::string::npos ? name : name.substr(scope + 2), ", ",
                  weights_of(module).count(), " weights");
}

}  // namespace flowrun::steps
