#include "runtime/cuda/libraries/cudnn/graph_builder.h"

#include <algorithm>

#include "runtime/cuda/driver/memory.h"

namespace ingot::cuda {
namespace {

using Kind = TensorSource::Kind;

cudnnDataType_t DataType(ElementType type) {
  if (type == ElementType::kI32) return CUDNN_DATA_INT32;
  if (type == ElementType::kF32) return CUDNN_DATA_FLOAT;
  return type == ElementType::kF16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

}  // namespace

Layout Layout::Dense(const Sizes& sizes) {
  Sizes strides(sizes.size(), 1);
  for (size_t axis = sizes.size() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * sizes[axis];
  return {sizes, strides};
}

Layout Layout::Of(const View& view) {
  Layout layout{view.sizes, view.strides};
  int64_t extent = 1;
  for (size_t axis = layout.sizes.size(); axis-- > 0;) {
    if (layout.strides[axis] == 0) layout.sizes[axis] = 1;
    if (layout.sizes[axis] == 1) layout.strides[axis] = extent;
    const int64_t pitch = axis + 2 == view.sizes.size() ? view.strides[axis] : 0;
    extent = std::max({extent, pitch, layout.sizes[axis] * layout.strides[axis]});
  }
  return layout;
}

Layout Layout::Transposed() const {
  Layout layout = *this;
  for (Sizes* list : {&layout.sizes, &layout.strides}) std::swap(list->end()[-1], list->end()[-2]);
  return layout;
}

Result<OperationGraph> CudnnGraphBuilder::Finish() {
  INGOT_RETURN_IF_ERROR(descriptors_.status());
  return std::move(graph_);
}

cudnnDataType_t CudnnGraphBuilder::operand_type() const { return DataType(call_.type()); }

CudnnTensor CudnnGraphBuilder::Operand(Role role, const Layout& layout) {
  return Real({.kind = Kind::kOperand, .role = role}, DataType(call_[role].type), layout,
              call_[role].alignment());
}

CudnnTensor CudnnGraphBuilder::Scale() {
  return Real({.kind = Kind::kScale}, CUDNN_DATA_FLOAT, Layout::Dense({1, 1, 1, 1}), sizeof(float));
}

CudnnTensor CudnnGraphBuilder::Constant(float value) {
  return Real({.kind = Kind::kConstant, .constant = value}, CUDNN_DATA_FLOAT,
              Layout::Dense({1, 1, 1, 1}), sizeof(float));
}

CudnnTensor CudnnGraphBuilder::InWorkspace(const Layout& layout) {
  graph_.own_workspace_bytes = Padded(layout.sizes[0] * layout.strides[0] * sizeof(float));
  return Real({.kind = Kind::kWorkspace}, CUDNN_DATA_FLOAT, layout, View::kMaxAlignment);
}

CudnnTensor CudnnGraphBuilder::Virtual(const Layout& layout, cudnnDataType_t type) {
  return Make(next_id_++, type, layout, View::kMaxAlignment, /*is_virtual=*/true,
              /*is_by_value=*/false);
}

CudnnTensor CudnnGraphBuilder::Real(TensorSource source, cudnnDataType_t type, const Layout& layout,
                                    int64_t alignment) {
  source.id = next_id_++;
  graph_.sources.push_back(source);
  return Make(source.id, type, layout, alignment, /*is_virtual=*/false,
              source.kind == Kind::kScale || source.kind == Kind::kConstant);
}

CudnnTensor CudnnGraphBuilder::Make(int64_t id, cudnnDataType_t type, const Layout& layout,
                                    int64_t alignment, bool is_virtual, bool is_by_value) {
  return {descriptors_.Make(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                            {{CUDNN_ATTR_TENSOR_DATA_TYPE, type},
                             {CUDNN_ATTR_TENSOR_DIMENSIONS, layout.sizes},
                             {CUDNN_ATTR_TENSOR_STRIDES, layout.strides},
                             {CUDNN_ATTR_TENSOR_UNIQUE_ID, id},
                             {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment},
                             {CUDNN_ATTR_TENSOR_IS_VIRTUAL, is_virtual},
                             {CUDNN_ATTR_TENSOR_IS_BY_VALUE, is_by_value}}),
          layout.sizes};
}

void CudnnGraphBuilder::Add(cudnnBackendDescriptorType_t type,
                            std::initializer_list<Attribute> attributes) {
  graph_.operations.push_back(descriptors_.Make(type, attributes));
}

CudnnTensor CudnnGraphBuilder::Matmul(const Tensor& lhs, const Tensor& rhs, const Lengths& lengths,
                                      Tensor result) {
  const Descriptor matmul = descriptors_.Make(CUDNN_BACKEND_MATMUL_DESCRIPTOR,
                                              {{CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT}});
  Add(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
      {{CUDNN_ATTR_OPERATION_MATMUL_ADESC, lhs.descriptor},
       {CUDNN_ATTR_OPERATION_MATMUL_BDESC, rhs.descriptor},
       {CUDNN_ATTR_OPERATION_MATMUL_CDESC, result.descriptor},
       {CUDNN_ATTR_OPERATION_MATMUL_DESC, matmul},
       Optional(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, lengths.rows),
       Optional(CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, lengths.columns),
       Optional(CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, lengths.depth)});
  return result;
}

CudnnTensor CudnnGraphBuilder::Reduce(cudnnReduceTensorOp_t mode, const Tensor& x, Tensor result) {
  const Descriptor reduction = descriptors_.Make(
      CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
      {{CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT}, {CUDNN_ATTR_REDUCTION_OPERATOR, mode}});
  Add(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
      {{CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction},
       {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor},
       {CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result.descriptor}});
  return result;
}

CudnnTensor CudnnGraphBuilder::Reshape(const Tensor& x, Tensor result) {
  Add(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
      {{CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.descriptor},
       {CUDNN_ATTR_OPERATION_RESHAPE_YDESC, result.descriptor}});
  return result;
}

CudnnTensor CudnnGraphBuilder::Pointwise(cudnnPointwiseMode_t mode,
                                         const std::vector<Tensor>& operands, Tensor result,
                                         cudnnDataType_t arithmetic, std::optional<int64_t> axis) {
  const Descriptor pointwise = descriptors_.Make(
      CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
      {{CUDNN_ATTR_POINTWISE_MODE, mode},
       {CUDNN_ATTR_POINTWISE_MATH_PREC, arithmetic},
       Attribute(CUDNN_ATTR_POINTWISE_AXIS, axis.value_or(0)).If(axis.has_value())});
  std::array<Descriptor, 3> given{};
  std::ranges::transform(operands, given.begin(), &Tensor::descriptor);
  Add(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
      {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, pointwise},
       {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, given[0]},
       Optional(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, given[1]),
       Optional(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, given[2]),
       {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result.descriptor},
       {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1.0F},
       {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1.0F}});
  return result;
}

}  // namespace ingot::cuda
