#pragma once

#include <memory>

#include <flowrun/artifacts/values.hpp>

namespace flowrun {

/// A stored `T` that has not been loaded. As a step's argument it loads on demand; returned from a
/// step, it copies nothing.
template <class T>
class Ref {
 public:
  /// Refers to nothing until assigned to.
  Ref() = default;
  Ref(ArtifactStore& store, Artifact artifact) : store_(&store), artifact_(std::move(artifact)) {}

  /// Reads the value anew on each call, and returns a copy that the caller owns.
  T load() const { return load_artifact<T>(*store_, artifact()); }

  /// Loads on first use, and keeps the value.
  const T& operator*() const {
    if (!loaded_) loaded_ = std::make_shared<const T>(load());
    return *loaded_;
  }
  const T* operator->() const { return &**this; }

  /// The handle, with nothing loaded. Throws if this `Ref` refers to nothing.
  const Artifact& artifact() const {
    if (!store_) throw Error("a Ref<" + type_tag<T>() + "> that refers to nothing was used");
    return artifact_;
  }

 private:
  ArtifactStore* store_ = nullptr;
  Artifact artifact_;
  mutable std::shared_ptr<const T> loaded_;
};

template <class T>
struct Codec<Ref<T>> {
  static std::string type() { return type_tag<T>(); }
  static Artifact save(ArtifactStore& /*store*/, const Ref<T>& ref) { return ref.artifact(); }
  static Ref<T> load(ArtifactStore& store, const Artifact& artifact) { return {store, artifact}; }
};

}  // namespace flowrun
