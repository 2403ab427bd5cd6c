#pragma once

#include <flowrun/formats/model_graph.hpp>
#include <flowrun/steps/data_loader.hpp>
#include <flowrun/steps/model.hpp>

namespace flowrun::steps {

/// The operations that the loader's first sample goes through in evaluation mode, as autograd
/// records them. Pass the result to `Task::keep`, and TensorBoard draws it.
ModelGraph trace_graph(const AnyModel& model, const DataLoader& loader);

}  // namespace flowrun::steps
