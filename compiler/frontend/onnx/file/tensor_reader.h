// Reads ONNX's tensors, without a copy where the file has their elements as they lie in memory.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_FILE_TENSOR_READER_H_
#define INGOT_COMPILER_FRONTEND_ONNX_FILE_TENSOR_READER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "base/shapes/element_type.h"
#include "base/status.h"
#include "compiler/frontend/onnx/file/external_data.h"
#include "compiler/frontend/onnx/file/onnx_model.h"
#include "compiler/frontend/onnx/onnx-ml.upb.h"
#include "ops/evaluator/host_tensor.h"

namespace ingot::frontend::onnx {

// The error names a type that ONNX has and Ingot lacks.
Result<ElementType> ElementTypeFromOnnx(int64_t number);

class TensorReader {
 public:
  // `storage` keeps the messages alive, and the bytes from which they were parsed.
  TensorReader(const std::string& model_path, std::shared_ptr<const void> storage)
      : external_(model_path), storage_(std::move(storage)) {}

  StoredTensor Read(const onnx_TensorProto* proto);
  // Gives the dense tensor.
  StoredTensor ReadSparse(const onnx_SparseTensorProto* proto);

 private:
  Result<HostTensor> ReadAs(const onnx_TensorProto* proto, ElementType type, const Sizes& sizes);
  Result<HostTensor> ReadExternal(const onnx_TensorProto* proto, ElementType type,
                                  const Sizes& sizes, uint64_t bytes);

  ExternalData external_;
  std::shared_ptr<const void> storage_;
};

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_FILE_TENSOR_READER_H_
