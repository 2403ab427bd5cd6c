#include <flowrun/formats/npy.hpp>
#include <flowrun/formats/safetensors.hpp>

#include "steps/fixture.hpp"

namespace flowrun::steps {
namespace {

class Tensors : public StepsTest {
 protected:
  fs::path file_with(const std::string& name, const Producer& produce) {
    std::string bytes;
    produce([&](std::string_view chunk) { bytes += chunk; });
    write_file(folder / name, bytes);
    return folder / name;
  }
};

TEST_F(Tensors, KeepTheirTypeShapeAndValues) {
  for (const auto type : {at::kBool, at::kByte, at::kChar, at::kShort, at::kInt, at::kLong,
                          at::kHalf, at::kBFloat16, at::kFloat, at::kDouble, at::kComplexFloat}) {
    const torch::Tensor tensor = torch::arange(6).view({2, 3}).to(type);
    const torch::Tensor loaded = round_trip(tensor);
    EXPECT_EQ(loaded.scalar_type(), type);
    EXPECT_TRUE(loaded.equal(tensor)) << type;
  }
}

TEST_F(Tensors, MayBeScalarEmptyStridedOrPartOfAGraph) {
  const torch::Tensor weight = torch::rand({3, 4}, torch::requires_grad());
  for (const auto& tensor : {weight.sum(), torch::empty({0, 5}), weight.t(), weight.select(1, 2)}) {
    const torch::Tensor loaded = round_trip(tensor);
    EXPECT_TRUE(loaded.equal(tensor));
    EXPECT_FALSE(loaded.requires_grad());
  }
}

TEST_F(Tensors, AreStoredAsOneTensorInASafetensorsFile) {
  const Envelope envelope = store.envelope(save_artifact(store, torch::zeros({2, 3})));
  EXPECT_EQ(envelope.type, "tensor");
  EXPECT_EQ(envelope.format, formats::safetensors);
  EXPECT_EQ(envelope.preview, "float32[2, 3]");
  EXPECT_EQ(read_safetensors(envelope.data, "test").at(0).name, "tensor");
}

TEST_F(Tensors, CanBeWrittenToWithoutChangingTheStore) {
  const Artifact large = save_artifact(store, torch::ones({100'000}));
  EXPECT_EQ(load_artifact<torch::Tensor>(store, large).mul_(2).sum().item<double>(), 200'000);
  EXPECT_EQ(load_artifact<torch::Tensor>(store, large).sum().item<double>(), 100'000);
}

TEST_F(Tensors, ThatCannotBeStoredAreRefusedWithAReason) {
  EXPECT_ERROR(save_artifact(store, torch::Tensor()), "undefined tensor");
  EXPECT_ERROR(save_artifact(store, torch::eye(2).to_sparse()), "only a dense tensor");
  EXPECT_ERROR(save_artifact(store, torch::zeros({1}, at::kComplexDouble)), "ComplexDouble");
}

TEST_F(Tensors, AreReadFromNpyFiles) {
  const TensorView view{.dtype = Dtype::uint8, .shape = {2, 2}, .bytes = "\1\2\3\4"};
  const fs::path file = file_with("x.npy", [&](const auto& out) { write_npy(view, out); });
  EXPECT_TRUE(read_tensor(file).equal(torch::arange(1, 5, at::kByte).view({2, 2})));

  fs::resize_file(file, fs::file_size(file) - 1);
  EXPECT_ERROR(read_tensor(file), "x.npy");
}

TEST_F(Tensors, AreReadFromSafetensorsFilesByName) {
  const std::vector<NamedTensor> tensors{{"images", {Dtype::uint8, {2}, "\1\2"}},
                                         {"labels", {Dtype::uint8, {1}, "\7"}}};
  const fs::path file =
      file_with("x.safetensors", [&](const auto& out) { write_safetensors(tensors, out); });
  EXPECT_EQ(read_tensor(file, "labels").item<int>(), 7);
  EXPECT_EQ(read_weights(file).count(), 3);
  EXPECT_ERROR(read_tensor(file, "lables"), "did you mean");
  EXPECT_ERROR(read_tensor(file), "holds 2 tensors");
}

TEST_F(Tensors, AreNotReadFromMissingOrEmptyFiles) {
  EXPECT_ERROR(read_tensor(folder / "none.npy"), "there is no file");
  EXPECT_ERROR(read_tensor(file_with("empty", [](const auto& /*out*/) {})), "empty");
}

}  // namespace
}  // namespace flowrun::steps
