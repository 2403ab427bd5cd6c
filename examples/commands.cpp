// Steps that run programs, with files and values in and out. A Python script works the same way.

#include <flowrun/flow.hpp>

namespace {

using flowrun::File;
using flowrun::Output;

void commands(flowrun::Flow& flow) {
  auto input = flow.required<File>("input", "A text file");
  auto sorted = flow.command("sort")("sort", input, "-o", Output<File>{"sorted.txt"}).as("sorted");
  flow.command("count", {.retries = 1})("sh", "-c", R"(wc -l <"$1" >"$2")", "count", sorted,
                                        Output<int>{"lines.json"})
      .as("lines");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "commands", commands); }
