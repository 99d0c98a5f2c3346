// What a training bundle keeps of its ONNX file, so that the trained model can be saved as one, and
// a checkpoint can tell it from another model.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_TRAINING_SKELETON_H_
#define INGOT_COMPILER_FRONTEND_ONNX_TRAINING_SKELETON_H_

#include <optional>
#include <string>

#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

struct Skeleton {
  // The model's file without the parameters, and with its nodes set for inference. Nothing if it
  // would still refer to external data.
  std::optional<std::string> file;
  std::string remainder;  // See manifest::Training, for this and the next.
  std::string step_graphs;
};

// `bound` are the inputs that --bind has made constants.
Skeleton MakeSkeleton(const Model& model, const Weights& parameters, const Weights& bound);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_TRAINING_SKELETON_H_
