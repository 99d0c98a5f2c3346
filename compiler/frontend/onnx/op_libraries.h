// The files of --op-library, which define operators as ONNX functions or as kernels in C.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OP_LIBRARIES_H_
#define INGOT_COMPILER_FRONTEND_ONNX_OP_LIBRARIES_H_

#include <span>
#include <string>

#include "base/libraries/op_library.h"
#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

struct KernelLibrary {
  OpLibrary loaded;
  HostTensor file;   // The bundle holds it as a weight.
  std::string name;  // Of that weight. It differs if the contents do.
};

// Adds each definition to the model's `functions` or `kernels`, unless the model has a function of
// its own for that operator.
void AddOpLibraries(std::span<const std::string> paths, Model& model);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_OP_LIBRARIES_H_
