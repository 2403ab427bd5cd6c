#include <flowrun/formats/model_graph.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {

std::string ModelGraph::preview() const { return "a graph of " + counted(nodes.size(), "node"); }

}  // namespace flowrun
