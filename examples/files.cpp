// Files and folders as parameters and artifacts: one file per line of the input.

#include <fstream>

#include <flowrun/flow.hpp>

namespace {

using flowrun::Directory;
using flowrun::File;

Directory split_lines(flowrun::Task& task, const File& input) {
  const auto stream = input.open();
  std::string line;
  for (int number = 1; std::getline(*stream, line); ++number) {
    std::ofstream(task.scratch() / (std::to_string(number) + ".txt")) << line;
  }
  return Directory(task.scratch());
}

File count_files(flowrun::Task& task, const Directory& lines) {
  const auto report = task.scratch() / "report.txt";
  std::ofstream(report) << std::ranges::distance(std::filesystem::directory_iterator(lines.path()))
                        << " lines\n";
  return File(report);
}

void files(flowrun::Flow& flow) {
  auto input = flow.required<File>("input", "A text file");
  auto lines = flow.step("split", split_lines)(input).as("lines");
  flow.step("count", count_files)(lines).as("report");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "files", files); }
