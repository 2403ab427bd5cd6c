// A small flow that stores something of every kind: a list, checkpoints, metrics, logs and a file.

#include <iostream>
#include <thread>

#include <flowrun/flow.hpp>

namespace flowrun::testing {
namespace {

using Texts = std::vector<std::string>;

/// Too large to be part of an envelope.
constexpr std::size_t text_size = 70'000;

Texts start(unsigned width) {
  Texts texts(width);
  for (unsigned i = 0; i < width; ++i) texts[i].assign(text_size, static_cast<char>('a' + i));
  return texts;
}

std::string grow(Task& task, const std::string& seed, int pause) {
  std::string text = task.restore<std::string>().value_or(seed);
  while (text.size() < text_size + 2) {
    std::this_thread::sleep_for(std::chrono::milliseconds(pause));
    text += std::to_string(text.size() % 10);
    task.metric("size", static_cast<double>(text.size()));
    task.checkpoint(text);
  }
  std::cout << "grown\n";
  return text + ".";
}

File join(Task& task, const Texts& texts) {
  std::string all;
  for (const std::string& text : texts) all += text;
  write_file(task.scratch() / "all", all);
  return File(task.scratch() / "all");
}

void ordeal(Flow& flow) {
  const auto pause = flow.param("pause", 0, "Milliseconds before each checkpoint");
  flow.param("folders", std::vector<Directory>{}, "Are only stored");
  auto seeds = flow.step("start", start)(flow.param("width", 2U)).as("seeds");
  auto texts = flow.foreach(seeds, [&](Value<std::string> seed) {
    return flow.step("grow", grow)(seed, pause).as("text");
  });
  flow.step("join", join)(texts).as("all");
}

}  // namespace
}  // namespace flowrun::testing

int main(int argc, char** argv) {
  return flowrun::main(argc, argv, "ordeal", flowrun::testing::ordeal);
}
