#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <set>

#include <flowrun/steps/weights.hpp>

namespace flowrun {
namespace steps {

/// A module that can be built again from its `Config`, a struct with a cereal `serialize`. That
/// makes it an artifact. As everywhere in libtorch, copies of a model share their weights.
template <class T>
concept StorableModel = std::derived_from<T, torch::nn::Module> && requires(const T& model) {
  { model.config() } -> std::convertible_to<typename T::Config>;
  T(model.config());
};

/// A model that maps a batch of inputs to one row of logits for each.
///
/// One whose `forward` does the same work on every call, reading no tensor's value on the host, may
/// declare `static constexpr bool replayable = true` to be trained through a CUDA graph.
template <class T>
concept ClassifierModel = StorableModel<T> && requires(T& model, const torch::Tensor& inputs) {
  { model.forward(inputs) } -> std::convertible_to<torch::Tensor>;
};

/// A module with the `forward` that libtorch's base class lacks.
struct CallableModule {
  std::shared_ptr<torch::nn::Module> module;
  std::function<torch::Tensor(const torch::Tensor&)> forward;
};

/// A view of a classifier of any type. It must not outlive the model.
class AnyModel {
 public:
  template <ClassifierModel T>
  AnyModel(const T& model)
      : module_(&model),
        build_([&model] {
          const auto built = std::make_shared<T>(model.config());
          return CallableModule{
              built, [built](const torch::Tensor & inputs) { return built->forward(inputs); }};
        }),
        replayable_(requires { requires T::replayable; }) {}

  /// A copy that shares no weights. Making it uses up no random numbers.
  CallableModule copy_to(torch::Device device) const;
  bool replayable() const { return replayable_; }

 private:
  const torch::nn::Module* module_;
  std::function<CallableModule()> build_;
  bool replayable_;
};

/// What a model has beside its weights: which modules are not training, and which parameters are
/// frozen. The model itself has the empty name.
struct Modes {
  std::set<std::string> evaluating;
  std::set<std::string> frozen;

  static Modes of(const torch::nn::Module& module);
  void apply_to(torch::nn::Module& module) const;

  void serialize(auto& archive) { archive(CEREAL_NVP(evaluating), CEREAL_NVP(frozen)); }
};

/// "SmallNet, 62006 weights".
std::string describe(const torch::nn::Module& module);

}  // namespace steps

template <steps::StorableModel T>
struct Codec<T> {
  static std::string type() { return "model<" + type_tag<typename T::Config>() + ">"; }

  static Artifact save(ArtifactStore& store, const T& model) {
    return save_as(store, Fields{model.config(), steps::weights_of(model), steps::Modes::of(model)},
                   type(), steps::describe(model));
  }

  static T load(ArtifactStore& store, const Artifact& artifact) {
    const auto fields = load_as<Fields>(store, artifact);
    T model(fields.config);
    steps::load_weights(model, fields.weights);
    if (fields.modes) fields.modes->apply_to(model);
    return model;
  }

 private:
  struct Fields {
    T::Config config;
    steps::Weights weights;
    /// Format 1 did not store them.
    std::optional<steps::Modes> modes;

    void serialize(auto& archive) {
      archive(CEREAL_NVP(config), CEREAL_NVP(weights), CEREAL_NVP(modes));
    }
  };
};

/// What `TORCH_MODULE` declares is stored as the model that it holds.
template <class Holder>
  requires steps::StorableModel<typename Holder::ContainedType>
struct Codec<Holder> {
  using Held = Holder::ContainedType;

  static std::string type() { return Codec<Held>::type(); }
  static Artifact save(ArtifactStore& store, const Holder& holder) {
    return Codec<Held>::save(store, *holder);
  }
  static Holder load(ArtifactStore& store, const Artifact& artifact) {
    return Holder(std::make_shared<Held>(Codec<Held>::load(store, artifact)));
  }
};

}  // namespace flowrun
