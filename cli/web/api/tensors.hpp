#pragma once

#include <flowrun/artifacts/document.hpp>
#include <flowrun/formats/tensor_view.hpp>

namespace flowrun::web {

/// The tensors of an artifact in the safetensors format, and what keeps their bytes alive.
struct StoredTensors {
  StoredTensors(const ArtifactStore& store, const Artifact& artifact);

  Payload payload;
  std::vector<NamedTensor> tensors;
};

std::size_t element_count(const TensorView& tensor);
/// In row-major order. A complex number gives its magnitude.
double element_at(const TensorView& tensor, std::size_t index);

/// Each tensor's shape, size, statistics and histogram; for a lone one, its first values too.
Document tensors_json(const StoredTensors& stored);

/// Whether the artifact is a `steps::Dataset`, or a `steps::DataLoader` around one.
bool is_dataset(const Envelope& envelope);

/// The tensors of a data set artifact, given its document.
class StoredDataset {
 public:
  StoredDataset(const ArtifactStore& store, const Document& fields);

  const TensorView& inputs() const { return inputs_.tensors.at(0).tensor; }
  const TensorView& labels() const { return labels_.tensors.at(0).tensor; }

 private:
  StoredTensors inputs_;
  StoredTensors labels_;
};

/// The first samples as pictures, if they have the shape of ones, and the count of each label.
Document samples_json(const StoredDataset& dataset);

}  // namespace flowrun::web
