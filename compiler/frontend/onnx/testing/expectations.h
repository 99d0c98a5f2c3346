// Shorthands for tests that import a model from a ModelWriter.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_TESTING_EXPECTATIONS_H_
#define INGOT_COMPILER_FRONTEND_ONNX_TESTING_EXPECTATIONS_H_

#include <numeric>
#include <string>
#include <vector>

#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/onnx/testing/evaluated_model.h"
#include "compiler/frontend/onnx/testing/model_writer.h"

namespace ingot::frontend::onnx {

// GoogleTest reports the exception with which a failure leaves these.
inline EvaluatedModel Import(const ModelWriter& model, const ImportOptions& options = {}) {
  return ValueOrReject(EvaluatedModel::FromBytes(model.Serialize(), options));
}

inline std::vector<double> FirstOutput(const EvaluatedModel& model, const Weights& inputs) {
  const HostTensor output = ValueOrReject(model.Run(inputs))[0];
  std::vector<double> elements(output.count());
  for (int64_t i = 0; i < output.count(); ++i) elements[i] = output.Get<double>(i);
  return elements;
}

// Empty unless the import ends with bad input.
inline std::string ErrorOf(const Result<EvaluatedModel>& model) {
  return model.status().code() == StatusCode::kBadInput ? model.status().message() : "";
}

inline std::string ErrorOf(const ModelWriter& model, const ImportOptions& options = {}) {
  return ErrorOf(EvaluatedModel::FromBytes(model.Serialize(), options));
}

inline HostTensor Floats(const std::vector<double>& elements) {
  return MakeTensor(ElementType::kF32, {std::ssize(elements)}, elements);
}

// Holds 0, 1, 2, ...
inline HostTensor Counting(const Sizes& sizes) {
  std::vector<double> elements(CountElements(sizes));
  std::iota(elements.begin(), elements.end(), 0);
  return MakeTensor(ElementType::kF32, sizes, elements);
}

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_TESTING_EXPECTATIONS_H_
