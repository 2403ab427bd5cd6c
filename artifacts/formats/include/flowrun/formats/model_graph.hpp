#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <cereal/cereal.hpp>

namespace flowrun {

/// How data moves through a model, for TensorBoard to draw.
struct ModelGraph {
  static constexpr auto artifact_type = "model-graph";

  struct Node {
    /// Unique in the graph. Slashes group nodes: "features/conv1" is drawn inside "features".
    std::string name{};
    /// Such as "Conv2d".
    std::string operation{};
    /// The names of the nodes whose results this one takes.
    std::vector<std::string> inputs{};
    /// The shape of its result; empty if that is unknown.
    std::vector<std::int64_t> shape{};
    /// Free text, such as a layer's settings.
    std::string description{};

    template <class Archive>
    void serialize(Archive& archive) {
      archive(CEREAL_NVP(name), CEREAL_NVP(operation), CEREAL_NVP(inputs), CEREAL_NVP(shape),
              CEREAL_NVP(description));
    }
    bool operator==(const Node&) const = default;
  };

  std::vector<Node> nodes{};

  std::string preview() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(CEREAL_NVP(nodes));
  }
  bool operator==(const ModelGraph&) const = default;
};

}  // namespace flowrun
