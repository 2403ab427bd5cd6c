// A flow whose steps call the project's own libraries.

#include <flowrun/flow.hpp>

int static_gain();
int shared_gain();

int main(int argc, char** argv) {
  return flowrun::main(argc, argv, "gains", [](flowrun::Flow& flow) {
    flow.step("static", [] { return static_gain(); })();
    flow.step("shared", [] { return shared_gain(); })();
    flow.step("neither", [] { return 7; })();
  });
}
