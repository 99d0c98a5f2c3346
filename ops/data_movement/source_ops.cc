#include <algorithm>

#include "mlir/IR/BuiltinAttributes.h"
#include "ops/ops.h"

namespace ingot {

Result<TensorType> ConstantOp::InferType() {
  const TensorType type = getType();
  const auto elements = mlir::cast<mlir::DenseArrayAttr>(getElements());
  if (mlir::isa<mlir::DenseF64ArrayAttr>(elements) != IsFloat(type.element())) {
    return BadInput("lists the wrong kind of number for {}", ToString(type));
  }
  if (!IsStatic(type.shape()) || Product(type.shape()) != elements.size()) {
    return BadInput("lists {} elements for {}", elements.size(), ToString(type));
  }
  return type;
}

HostTensor ConstantOp::Tensor() {
  Sizes sizes;
  for (const Dim& size : getType().shape()) sizes.push_back(size.constant());
  HostTensor tensor(getType().element(), sizes);
  VisitArithmetic(tensor.type(), [&]<typename T>(T) {
    const auto elements = mlir::cast<mlir::detail::DenseArrayAttrImpl<T>>(getElements());
    for (int64_t i = 0; i < elements.size(); ++i) tensor.Set(i, elements[i]);
  });
  return tensor;
}

Status ConstantOp::Evaluate(const Evaluation&, HostTensor& result) {
  result = Tensor();
  return {};
}

std::optional<HostTensor> SplatOf(mlir::Value value) {
  while (IsView(value.getDefiningOp())) value = value.getDefiningOp()->getOperand(0);
  auto constant = value.getDefiningOp<ConstantOp>();
  if (!constant || Product(ShapeOf(value)) != 1) return std::nullopt;
  HostTensor scalar(ElementOf(value), {});
  std::ranges::copy(constant.Tensor().bytes(), scalar.mutable_data());
  return scalar;
}

Result<TensorType> WeightOp::InferType() {
  if (!IsStaticOnRank(getType().shape()))
    return BadInput("has the dynamic type {}", ToString(getType()));
  return getType();
}

Status WeightOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const auto weight = inputs.weights.find(std::string_view(getName()));
  if (weight == inputs.weights.end()) return BadInput("there is no weight '{}'", getName().str());
  if (weight->second.type() != result.type() || weight->second.sizes() != result.sizes()) {
    return BadInput("the weight '{}' is not {}", getName().str(), ToString(getType()));
  }
  result = weight->second;
  return {};
}

Result<TensorType> DimOp::InferType() {
  if (getValue().size() != 1) return BadInput("takes 1 expression, not {}", getValue().size());
  return TensorType::get(getContext(), ElementType::kI64, {});
}

Status DimOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  result.Set(0, inputs.Resolve(getValue())[0]);
  return {};
}

Result<TensorType> IotaOp::InferType() {
  return TensorType::get(getContext(), ElementType::kI64, {Product(getType().shape())});
}

Status IotaOp::Evaluate(const Evaluation&, HostTensor& result) {
  for (int64_t i = 0, count = result.count(); i < count; ++i) result.Set(i, i);
  return {};
}

}  // namespace ingot
