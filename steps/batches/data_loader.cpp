#include <algorithm>
#include <cmath>
#include <random>

#include <flowrun/steps/data_loader.hpp>
#include <flowrun/support/error.hpp>

#include "batches/gatherer.hpp"

namespace flowrun::steps {
namespace {

void check_normalization(const Normalization& normalization, const torch::Tensor& inputs) {
  const auto& [mean, deviation] = normalization;
  const auto channels = static_cast<std::size_t>(inputs.size(1));
  if (mean.size() != deviation.size() || (mean.size() != 1 && mean.size() != channels)) {
    throw UsageError(c10::str("a normalisation of ", mean.size(), " means and ", deviation.size(),
                              " deviations does not fit samples with ", channels, " channels"));
  }
  for (std::size_t i = 0; i < mean.size(); ++i) {
    if (!std::isfinite(mean[i]) || !std::isfinite(deviation[i]) || deviation[i] <= 0) {
      throw UsageError(c10::str("cannot normalise with the mean ", mean[i], " and the deviation ",
                                deviation[i], "; both must be finite, and the deviation positive"));
    }
    if (inputs.scalar_type() == torch::kInt64 && (mean[i] != 0 || deviation[i] != 1)) {
      throw UsageError("integer inputs cannot be normalised; convert them to floats first");
    }
  }
}

}  // namespace

void DataLoader::check() const {
  if (dataset.size() == 0) throw UsageError("a data loader has no samples");
  if (batch_size < 1) throw UsageError(c10::str("a batch size of ", batch_size, " is below 1"));
  if (max_batches < 0)
    throw UsageError(c10::str("a limit of ", max_batches, " batches is below 0"));
  check_normalization(normalization, dataset.inputs());
}

std::int64_t DataLoader::samples_per_epoch() const {
  const bool limited =
      max_batches > 0 && batch_size > 0 && max_batches <= dataset.size() / batch_size;
  return limited ? max_batches * batch_size : dataset.size();
}

torch::Tensor DataLoader::order(std::uint64_t seed, std::int64_t epoch) const {
  check();
  const torch::Tensor all = torch::arange(dataset.size(), torch::kInt64);
  const std::int64_t wanted = samples_per_epoch();
  if (shuffle) {
    // The standard fixes what this generator gives, but not what std::shuffle does with it.
    std::seed_seq seeds{seed, seed >> 32U, static_cast<std::uint64_t>(epoch)};
    std::mt19937_64 random(seeds);
    auto* const indices = all.data_ptr<std::int64_t>();
    for (std::int64_t i = 0; i < wanted; ++i) {
      const auto left = static_cast<std::uint64_t>(dataset.size() - i);
      std::swap(indices[i], indices[i + static_cast<std::int64_t>(random() % left)]);
    }
  }
  return all.slice(0, 0, wanted);
}

Batch DataLoader::batch(const torch::Tensor& indices) const {
  check();
  const torch::Tensor list = indices.to(torch::kCPU, torch::kInt64).flatten().contiguous();
  if ((list < 0).logical_or(list >= dataset.size()).any().item<bool>()) {
    throw Error(c10::str("a batch asks for samples outside a data set of ", dataset.size()));
  }
  const auto cpu = make_backend(torch::kCPU);
  return Gatherer(*cpu, *this).gather({dataset.inputs(), dataset.labels()}, list);
}

std::string DataLoader::preview() const {
  return c10::str(dataset.preview(), " in batches of ", batch_size, shuffle ? ", shuffled" : "");
}

}  // namespace flowrun::steps
