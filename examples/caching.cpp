// A step whose result is reused by every later run with the same input. Run it twice.

#include <flowrun/flow.hpp>

namespace {

int prepare(int size) { return size * size; }
int use(int prepared, int offset) { return prepared + offset; }

void caching(flowrun::Flow& flow) {
  auto prepared =
      flow.step("prepare", prepare, {.cache = true})(flow.param("size", 10)).as("prepared");
  flow.step("use", use)(prepared, flow.param("offset", 0)).as("answer");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "caching", caching); }
