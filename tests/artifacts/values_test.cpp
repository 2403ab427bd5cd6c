#include <cmath>
#include <deque>
#include <list>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include <cereal/types/base_class.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/artifacts/ref.hpp>

#include "common/temporary_store.hpp"
#include "common/throws.hpp"

namespace flowrun {
namespace {

enum class Colour : std::uint8_t { red, green };

struct Layer {
  int units = 8;
  std::string activation = "relu";

  void serialize(auto& archive) { archive(CEREAL_NVP(units), CEREAL_NVP(activation)); }
  bool operator==(const Layer&) const = default;
};

struct Network : Layer {
  std::vector<Layer> hidden;
  std::chrono::seconds patience{};
  std::shared_ptr<int> shared;
  std::uint32_t version_seen = 0;

  void serialize(auto& archive, std::uint32_t version) {
    archive(cereal::base_class<Layer>(this), CEREAL_NVP(hidden), patience, shared);
    version_seen = version;
  }
};

struct Celsius {
  double degrees = 0;

  template <class Archive>
  double save_minimal(const Archive& /*archive*/) const {
    return degrees;
  }
  template <class Archive>
  void load_minimal(const Archive& /*archive*/, const double& value) {
    degrees = value;
  }
  bool operator==(const Celsius&) const = default;
};

struct Outside {
  int x = 0;
  bool operator==(const Outside&) const = default;
};
void serialize(auto& archive, Outside& outside) { archive & outside.x; }

struct WithoutSerialize {
  int x = 0;
};
static_assert(!Storable<WithoutSerialize> && !Storable<std::vector<WithoutSerialize>>);
static_assert(!Storable<const char*> && Storable<std::map<int, Outside>>);

}  // namespace
}  // namespace flowrun

CEREAL_CLASS_VERSION(flowrun::Network, 3)

namespace flowrun {
namespace {

struct Values : ::testing::Test, testing::TemporaryStore {
  template <class T>
  void expect_stored_as(const T& value, std::string_view type, std::string_view json) {
    const Artifact artifact = Artifact::decode(save_artifact(store, value).encode());
    EXPECT_TRUE(load_artifact<T>(store, artifact) == value) << type;
    EXPECT_EQ(store.envelope(artifact).type, type);
    EXPECT_EQ(json_text(as_json(store, artifact)), json);
  }

  template <class T>
  static T from_json(std::string_view text) {
    return decode<T>(to_cbor(Document::parse(text)));
  }
};

TEST_F(Values, ScalarsRoundTripUnderStableTags) {
  expect_stored_as(true, "bool", "true");
  expect_stored_as(-12, "i32", "-12");
  expect_stored_as(INT64_MIN, "i64", "-9223372036854775808");
  expect_stored_as(UINT64_MAX, "u64", "18446744073709551615");
  expect_stored_as(0.1, "f64", "0.1");
  expect_stored_as(0.5F, "f32", "0.5");
  expect_stored_as(Colour::green, "u8", "1");
  expect_stored_as(std::string("08"), "string", R"("08")");
  expect_stored_as(fs::path("a/b"), "string", R"("a/b")");
  expect_stored_as(std::string("\xff"), "string", "\"\xEF\xBF\xBD\"");
}

TEST_F(Values, ContainersRoundTripUnderStableTags) {
  expect_stored_as(std::vector{0.01, 0.001}, "list<f64>", "[0.01,0.001]");
  expect_stored_as(std::vector<int>{}, "list<i32>", "[]");
  expect_stored_as(std::vector{true, false}, "list<bool>", "[true,false]");
  expect_stored_as(std::array<std::int16_t, 2>{-1, 2}, "list<i16>", "[-1,2]");
  expect_stored_as(std::deque{1, 2}, "list<i32>", "[1,2]");
  expect_stored_as(std::list<std::vector<int>>{{1}, {}}, "list<list<i32>>", "[[1],[]]");
  expect_stored_as(std::unordered_set{3, 1, 2}, "list<i32>", "[1,2,3]");
  expect_stored_as(std::map<std::string, int>{{"a", 1}}, "map<i32>", R"({"a":1})");
  expect_stored_as(std::map<int, bool>{{1, true}}, "list<tuple<i32,bool>>", "[[1,true]]");
  expect_stored_as(std::optional<int>{}, "optional<i32>", "null");
  expect_stored_as(std::optional{4}, "optional<i32>", "4");
  expect_stored_as(std::tuple{1, 2.5}, "tuple<i32,f64>", "[1,2.5]");
  expect_stored_as(std::variant<int, bool>(true), "variant<i32,bool>",
                   R"({"index":1,"value":true})");
}

TEST_F(Values, StructsUseAnyFormOfCerealSerialize) {
  expect_stored_as(Layer{3, "tanh"}, "struct{units,activation}",
                   R"({"activation":"tanh","units":3})");
  expect_stored_as(Outside{7}, "struct{value0}", R"({"value0":7})");
  expect_stored_as(Celsius{21.5}, "struct{value0}", R"({"value0":21.5})");

  Network network;
  network.units = 5;
  network.hidden = {{1, "a"}, {2, "b"}};
  network.patience = std::chrono::seconds(9);
  network.shared = std::make_shared<int>(4);
  const auto loaded = load_artifact<Network>(store, save_artifact(store, network));
  EXPECT_EQ(loaded.units, 5);
  EXPECT_EQ(loaded.hidden, network.hidden);
  EXPECT_EQ(loaded.patience.count(), 9);
  EXPECT_EQ(*loaded.shared, 4);
  EXPECT_EQ(loaded.version_seen, 3);
}

TEST_F(Values, NonFiniteNumbersSurviveAndShowAsValidJson) {
  const Artifact artifact = save_artifact(store, std::vector<double>{NAN, -HUGE_VAL});
  EXPECT_TRUE(std::isnan(load_artifact<std::vector<double>>(store, artifact)[0]));
  EXPECT_EQ(json_text(as_json(store, artifact)), R"(["NaN","-Infinity"])");
}

TEST_F(Values, SmallValuesTouchNoDisk) {
  save_artifact(store, std::vector{1, 2, 3});
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(Values, TheDigestCoversTheType) {
  EXPECT_NE(save_artifact(store, 1), save_artifact(store, 1L));
  EXPECT_ERROR(load_artifact<double>(store, save_artifact(store, 1)),
               "i32 cannot be loaded as f64");
}

TEST_F(Values, PreviewsAreShortLines) {
  EXPECT_EQ(store.envelope(save_artifact(store, Layer{})).preview,
            R"({activation: "relu", units: 8})");
  const std::string preview = store.envelope(save_artifact(store, std::vector(100000, 7))).preview;
  EXPECT_THAT(preview, ::testing::MatchesRegex(R"(\[7, 7, .*\.\.\.)"));
  EXPECT_EQ(preview.size(), 80);
}

TEST_F(Values, AListSplitsIntoWhatItsElementsWouldBeAlone) {
  const auto elements = split_list(store, save_artifact(store, std::vector{0.5, 2.0}));
  EXPECT_THAT(elements,
              ::testing::ElementsAre(save_artifact(store, 0.5), save_artifact(store, 2.0)));
  const Artifact gathered = gather_list(store, elements, "list<f64>");
  EXPECT_EQ(load_artifact<std::vector<double>>(store, gathered), (std::vector{0.5, 2.0}));
  EXPECT_EQ(split_list(store, gathered), elements);
}

TEST_F(Values, LargeElementsAreStoredApartAndLoadedOnDemand) {
  const std::vector<std::string> items{std::string(1 << 20, 'a'), std::string(1 << 20, 'b')};
  const Artifact list = save_artifact(store, items);
  EXPECT_LT(store.envelope(list).size, 100);
  EXPECT_EQ(store.envelope(list).references.size(), 2);

  const auto refs = load_artifact<std::vector<Ref<std::string>>>(store, list);
  fs::remove(store.blobs().path_of(*store.envelope(refs[0].artifact()).blob));
  EXPECT_EQ(*refs[1], items[1]);
  EXPECT_EQ(save_artifact(store, refs[0]), refs[0].artifact());
  EXPECT_ERROR(refs[0].load(), "is missing");
}

TEST_F(Values, JsonFillsAStructAndKeepsItsDefaults) {
  EXPECT_EQ(from_json<Layer>(R"({"units": 1e3})"), (Layer{1000, "relu"}));
  EXPECT_EQ(from_json<Network>("{}").version_seen, 3);
}

TEST_F(Values, AMismatchSaysWhereItIs) {
  EXPECT_ERROR(from_json<Network>(R"({"hidden": [{}, {"units": "x"}]})"),
               R"(at hidden[1].units: expected a whole number, but found "x")");
  EXPECT_ERROR(from_json<Layer>(R"({"unit": 1})"), "no field 'unit'; did you mean units?");
  EXPECT_ERROR(from_json<int>("1.5"), "expected a whole number");
  EXPECT_ERROR(from_json<int>("2147483648"), "to 2147483647");
  EXPECT_ERROR(from_json<std::int64_t>("9223372036854775808"), "to 9223372036854775807");
  EXPECT_ERROR(from_json<unsigned>("-1"), "from 0");
  EXPECT_ERROR(from_json<float>("1e300"), "no larger than");
}

}  // namespace
}  // namespace flowrun
