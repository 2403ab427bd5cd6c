#pragma once

#include <optional>
#include <string>

#include <flowrun/artifacts/values.hpp>

namespace flowrun {

/// What `Flow::catching` gives: a value, or the failure that stood in its way.
template <class T>
class Outcome {
 public:
  explicit operator bool() const { return fields_.value.has_value(); }

  /// Throws if there is no value.
  const T& operator*() const {
    if (!fields_.value) throw Error("an outcome has no value, because " + fields_.error);
    return *fields_.value;
  }
  const T* operator->() const { return &**this; }

  /// Such as "train.2 threw: the loss is NaN". Empty if there is a value.
  const std::string& error() const { return fields_.error; }

 private:
  friend Codec<Outcome>;

  // The coordinator writes these fields too, knowing nothing of `T`.
  struct Fields {
    std::optional<T> value;
    std::string error;

    void serialize(auto& archive) { archive(CEREAL_NVP(value), CEREAL_NVP(error)); }
  };
  Fields fields_;
};

template <class T>
struct Codec<Outcome<T>> {
  static std::string type() { return "outcome<" + type_tag<T>() + ">"; }

  static Artifact save(ArtifactStore& store, const Outcome<T>& outcome) {
    return save_as(store, outcome.fields_, type());
  }

  static Outcome<T> load(ArtifactStore& store, const Artifact& artifact) {
    Outcome<T> outcome;
    outcome.fields_ = load_as<typename Outcome<T>::Fields>(store, artifact);
    return outcome;
  }
};

}  // namespace flowrun
