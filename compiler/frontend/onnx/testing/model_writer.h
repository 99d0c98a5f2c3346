// Writes small ONNX models for tests.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_TESTING_MODEL_WRITER_H_
#define INGOT_COMPILER_FRONTEND_ONNX_TESTING_MODEL_WRITER_H_

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "compiler/frontend/onnx/onnx-ml.upb.h"
#include "ops/evaluator/host_tensor.h"

namespace ingot::frontend::onnx {

HostTensor MakeTensor(ElementType type, Sizes sizes, const std::vector<double>& elements);

class ModelWriter {
 public:
  using Names = std::vector<std::string>;
  // A size or a label. The size -1 is dynamic and has no label.
  using DeclaredSize = std::variant<int, std::string>;
  // A string that starts with '@' refers to an attribute of the calling node.
  using AttributeValue = std::variant<int, double, std::string, Sizes, ModelWriter*>;
  using Attributes = std::map<std::string, AttributeValue>;

  explicit ModelWriter(int opset = 23);

  ModelWriter& Input(const std::string& name, const std::vector<DeclaredSize>& shape,
                     ElementType type = ElementType::kF32);
  ModelWriter& Initializer(const std::string& name, const HostTensor& tensor);
  ModelWriter& Ints(const std::string& name, const Sizes& vector);
  ModelWriter& Int(const std::string& name, int64_t scalar);
  // An f32 initializer whose elements lie in another file.
  ModelWriter& External(const std::string& name, const Sizes& sizes,
                        const std::map<std::string, std::string>& fields);
  // `type` may be "domain:Type". The node has no name, and so goes by its first output's.
  ModelWriter& Node(const std::string& type, const Names& inputs, const Names& outputs,
                    const Attributes& attributes = {});
  ModelWriter& Output(const std::string& name);
  // Defines "local:`name`" by the inputs, nodes and outputs of `body`.
  ModelWriter& Function(const std::string& name, const ModelWriter& body);

  std::string Serialize() const;

 private:
  upb_StringView Copy(std::string_view text) const;
  onnx_TensorProto* AddInitializer(const std::string& name, ElementType type, const Sizes& sizes);
  void SetAttribute(onnx_AttributeProto* attribute, const AttributeValue& value) const;

  std::shared_ptr<upb_Arena> owner_;
  upb_Arena* arena_;
  onnx_ModelProto* model_;
  onnx_GraphProto* graph_;
};

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_TESTING_MODEL_WRITER_H_
