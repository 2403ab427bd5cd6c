// A flow with an artifact of every kind that the page knows, and markup wherever users' text goes.

#include <cmath>
#include <iostream>
#include <numeric>

#include <flowrun/flow.hpp>
#include <flowrun/formats/model_graph.hpp>
#include <flowrun/formats/safetensors.hpp>
#include <flowrun/report.hpp>

namespace flowrun::testing {
namespace {

template <class Number>
void keep_tensor(Task& task, const std::string& name, Dtype dtype, std::vector<std::int64_t> shape,
                 const std::vector<Number>& values) {
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()),
                               values.size() * sizeof(Number));
  const std::array tensors{NamedTensor{"tensor", {dtype, std::move(shape), bytes}}};
  task.keep_artifact(
      name, task.store().put({.type = "tensor",
                              .format = std::string(formats::safetensors),
                              .preview = tensors[0].tensor.describe()},
                             [&](const ChunkHandler& out) { write_safetensors(tensors, out); }));
}

File file_with(Task& task, const fs::path& name, const std::string& content) {
  const fs::path path = task.scratch() / name;
  fs::create_directories(path.parent_path());
  write_file(path, content);
  return File(path);
}

void keep_values(Task& task, const std::string& text) {
  keep_tensor<float>(task, "matrix", Dtype::float32, {2, 3}, {1, 2, 3, 4, 5, NAN});
  keep_tensor<std::uint16_t>(task, "halves", Dtype::float16, {3}, {0xC000, 0x0001, 0x7BFF});
  keep_tensor<float>(task, "hollow", Dtype::float32, {0, 3}, {});
  std::vector<std::int32_t> many(100'000);
  std::iota(many.begin(), many.end(), 0);
  task.keep("many", many);
  task.keep("exact", std::map<std::string, std::uint64_t>{{text, UINT64_MAX}});
  task.keep("a <b>#?%&", text);
  task.keep("page", file_with(task, "folder/deep/\"page\".html", text));
  fs::permissions(file_with(task, "folder/größe 日本.sh", "true").path(), fs::perms::owner_all);
  fs::create_directory(task.scratch() / "folder/empty");
  fs::create_symlink("nowhere", task.scratch() / "folder/link");
  task.keep("folder", Directory(task.scratch() / "folder"));
  task.keep("large", file_with(task, "large.bin", std::string(3_MiB, '\0')));
  task.keep("graph", ModelGraph{{{"input", "Input"}, {text, "Linear", {"input"}, {4, 2}}}});
}

void keep_report_items(Task& task, const std::string& text) {
  task.keep("notes",
            report::Markdown{"# Title\n\n**Bold** &amp; [good](https://example.com), "
                             "[bad](javascript:alert(1)), ![far](https://example.com/a.png)"
                             "\n\n- one\n- two\n\n|a|b|\n|-|-|\n|1|2|\n\n" +
                             text});
  task.keep("table", report::Table{{text, "n"}, {{text, 1.5}, {"plain", 2}}});
  task.keep("long", report::Table{{"n"}, {1001, {1}}});
  task.keep("chart",
            report::Chart{text, "y", {{text, {}, {1, NAN, 2}}, {"dots", {1, 1}, {2, 3}, false}}});
  task.keep("bars", report::BarChart{{text, "less"}, {3, -1}});
  task.keep("confusion", report::ConfusionMatrix{{"cat", text}, {{7, 1}, {2, 5}}});
  task.keep("bitmap", report::Bitmap{2, 1, {255, 0, 0, 0, 0, 255}, text});
  const std::string drawing =
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30" onload="window.ran=1">)"
      R"(<circle cx="15" cy="15" r="15"/></svg>)";
  task.keep("image", report::Image{file_with(task, "circle.svg", drawing), text});
}

std::string exhibit(Task& task, const std::string& text) {
  std::cout << text << "\n\x1b[31mred\x1b[0m\n10%\r100%\n\xFF\n";
  keep_values(task, text);
  keep_report_items(task, text);
  return text;
}

/// Large enough to be stored apart, as a model is.
std::string fit(Task& task, double rate) {
  for (int step = 0; step < 5000; ++step)
    task.metric("loss", step == 1234 ? 9 : 1 / (1 + rate * step));
  return std::string(2000, 'w') + std::to_string(rate);
}

Ref<std::string> pick_last(const std::vector<Ref<std::string>>& models) { return models.back(); }

void gallery(Flow& flow) {
  flow.step("exhibit", exhibit)(flow.param("text", "plain")).as("text");
  auto models = flow.foreach(
      flow.param("rates", std::vector{0.01, 0.001}),
      [&](Value<double> rate) { return flow.step("fit", fit, {.gpus = 1})(rate).as("model"); });
  flow.step("join", pick_last)(models).as("best");
}

}  // namespace
}  // namespace flowrun::testing

int main(int argc, char** argv) {
  return flowrun::main(argc, argv, "gallery", flowrun::testing::gallery);
}
