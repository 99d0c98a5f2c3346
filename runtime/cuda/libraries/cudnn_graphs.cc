#include "runtime/cuda/libraries/cudnn_graphs.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace ingot::cuda {
namespace {

using enum manifest::Operand::Role;

// Of fused attention.
constexpr int64_t kMaxHeadSize = 256;
constexpr int64_t kVectorElements = 8;

struct Shape {
  Sizes sizes;
  Sizes strides;
};

Shape Dense(const Sizes& sizes) {
  Sizes strides(sizes.size(), 1);
  for (size_t axis = sizes.size() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * sizes[axis];
  }
  return {sizes, strides};
}

// The view's shape, with the stride that a dense tensor would have on each axis of size 1.
Shape ShapeOf(const View& view) {
  Shape shape{view.sizes, view.strides};
  int64_t extent = 1;
  for (size_t axis = shape.sizes.size(); axis-- > 0;) {
    if (shape.sizes[axis] == 1) shape.strides[axis] = extent;
    extent = std::max(extent, shape.sizes[axis] * shape.strides[axis]);
  }
  return shape;
}

// Adds operations that compute in f32.
class GraphBuilder {
 public:
  GraphBuilder(const Call& call, Descriptors& descriptors)
      : call_(call), descriptors_(descriptors) {}

  Result<std::vector<Descriptor>> Finish() {
    INGOT_RETURN_IF_ERROR(descriptors_.status());
    return std::move(operations_);
  }

  cudnnDataType_t operand_type() const {
    if (call_.type() == ElementType::kF32) return CUDNN_DATA_FLOAT;
    return call_.type() == ElementType::kF16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  }

  // `memory` is the operand whose address it gets, if not its own.
  Descriptor Operand(Role role, const Shape& shape, std::optional<Role> memory = {}) {
    return Tensor(TensorId(role), operand_type(), shape, call_[memory.value_or(role)].alignment(),
                  Storage::kDevice);
  }

  Descriptor Scale() {
    return Tensor(kScaleTensorId, CUDNN_DATA_FLOAT, Dense({1, 1, 1, 1}), sizeof(float),
                  Storage::kHost);
  }

  // A tensor that never reaches memory.
  Descriptor Virtual(const Shape& shape, cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    return Tensor(next_id_++, type, shape, View::kMaxAlignment, Storage::kNone);
  }

  // These return their last argument, which is the operation's result.

  Descriptor Convolve(Descriptor image, Descriptor filter, Descriptor result) {
    const manifest::LibraryCall& form = call_.form();
    // One spatial axis becomes the second of two.
    const auto padded = [](Sizes list, int64_t first) {
      if (list.size() == 1) list.insert(list.begin(), first);
      return list;
    };
    const Descriptor window = descriptors_.Make(
        CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
        {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT},
         {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION},
         {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::max<int64_t>(std::ssize(form.strides), 2)},
         {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, padded(form.low, 0)},
         {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, padded(form.high, 0)},
         {CUDNN_ATTR_CONVOLUTION_DILATIONS, padded(form.dilations, 1)},
         {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, padded(form.strides, 1)}});
    Add(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, image},
         {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, filter},
         {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, result},
         {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window},
         {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1.0F},
         {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0.0F}});
    return result;
  }

  Descriptor Matmul(Descriptor lhs, Descriptor rhs, Descriptor result) {
    const Descriptor matmul = descriptors_.Make(CUDNN_BACKEND_MATMUL_DESCRIPTOR,
                                                {{CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT}});
    Add(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, {{CUDNN_ATTR_OPERATION_MATMUL_ADESC, lhs},
                                                    {CUDNN_ATTR_OPERATION_MATMUL_BDESC, rhs},
                                                    {CUDNN_ATTR_OPERATION_MATMUL_CDESC, result},
                                                    {CUDNN_ATTR_OPERATION_MATMUL_DESC, matmul}});
    return result;
  }

  Descriptor Reduce(cudnnReduceTensorOp_t mode, Descriptor x, Descriptor result) {
    const Descriptor reduction = descriptors_.Make(
        CUDNN_BACKEND_REDUCTION_DESCRIPTOR, {{CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT},
                                             {CUDNN_ATTR_REDUCTION_OPERATOR, mode}});
    Add(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction},
         {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x},
         {CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result}});
    return result;
  }

  Descriptor Unary(cudnnPointwiseMode_t mode, Descriptor x, Descriptor result) {
    Add(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, Pointwise(mode)},
         {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x},
         {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result},
         {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1.0F}});
    return result;
  }

  Descriptor Binary(cudnnPointwiseMode_t mode, Descriptor x, Descriptor b, Descriptor result) {
    Add(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, Pointwise(mode)},
         {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x},
         {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b},
         {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result},
         {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1.0F},
         {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1.0F}});
    return result;
  }

 private:
  enum class Storage : uint8_t { kDevice, kHost, kNone };

  Descriptor Tensor(int64_t id, cudnnDataType_t type, const Shape& shape, int64_t alignment,
                    Storage storage) {
    return descriptors_.Make(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                             {{CUDNN_ATTR_TENSOR_DATA_TYPE, type},
                              {CUDNN_ATTR_TENSOR_DIMENSIONS, shape.sizes},
                              {CUDNN_ATTR_TENSOR_STRIDES, shape.strides},
                              {CUDNN_ATTR_TENSOR_UNIQUE_ID, id},
                              {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment},
                              {CUDNN_ATTR_TENSOR_IS_VIRTUAL, storage == Storage::kNone},
                              {CUDNN_ATTR_TENSOR_IS_BY_VALUE, storage == Storage::kHost}});
  }

  Descriptor Pointwise(cudnnPointwiseMode_t mode) {
    return descriptors_.Make(
        CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
        {{CUDNN_ATTR_POINTWISE_MODE, mode}, {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_DATA_FLOAT}});
  }

  void Add(cudnnBackendDescriptorType_t type, std::initializer_list<Attribute> attributes) {
    operations_.push_back(descriptors_.Make(type, attributes));
  }

  const Call& call_;
  Descriptors& descriptors_;
  std::vector<Descriptor> operations_;
  int64_t next_id_ = kScaleTensorId + 1;
};

// cuDNN lists the channels second, whatever their place in memory, and wants two spatial axes.
Shape ChannelsLast(Sizes sizes) {
  if (sizes.size() == 3) sizes.insert(sizes.begin() + 1, 1);
  Shape shape = Dense(sizes);
  for (Sizes* list : {&shape.sizes, &shape.strides}) {
    std::rotate(list->begin() + 1, list->end() - 1, list->end());
  }
  return shape;
}

Status CheckConvolution(const Call& call) {
  const manifest::LibraryCall& form = call.form();
  if (form.activation == manifest::LibraryCall::Activation::kGelu) return Failed("it has GELU");
  if (std::min(std::ranges::min(form.low), std::ranges::min(form.high)) < 0) {
    return Failed("its padding is negative");
  }
  for (const manifest::Operand& operand : form.operands) {
    const View& view = call[operand.role];
    if (ShapeOf(view).strides != Dense(view.sizes).strides) {
      return Failed("an operand is not dense");
    }
  }
  return {};
}

// The order of the epilogue is that of cuDNN's precompiled engines. The number of groups follows
// from the channels of the image and of the filter.
void AddConvolution(const Call& call, bool adds_to_result, GraphBuilder& graph) {
  const bool has_residual = call.has(kResidual) || adds_to_result;
  const bool relu = call.form().activation == manifest::LibraryCall::Activation::kRelu;
  const Shape shape = ChannelsLast(call[kResult].sizes);
  int stages_left = int{has_residual} + int{call.has(kBias)} + int{relu};
  const auto next = [&] {
    return stages_left-- > 0 ? graph.Virtual(shape) : graph.Operand(kResult, shape);
  };
  const auto operand = [&](Role role) {
    return graph.Operand(role, ChannelsLast(call[role].sizes));
  };

  Descriptor value = graph.Convolve(operand(kLhs), operand(kRhs), next());
  if (has_residual) {
    const Descriptor residual =
        graph.Operand(kResidual, shape, adds_to_result ? kResult : kResidual);
    value = graph.Binary(CUDNN_POINTWISE_ADD, value, residual, next());
  }
  if (call.has(kBias)) {
    Sizes sizes(call[kResult].sizes.size(), 1);
    sizes.back() = call[kBias].sizes[0];
    value =
        graph.Binary(CUDNN_POINTWISE_ADD, value, graph.Operand(kBias, ChannelsLast(sizes)), next());
  }
  if (relu) graph.Unary(CUDNN_POINTWISE_RELU_FWD, value, next());
}

// cuDNN spells a repeated axis as one of size 1.
Shape Unrepeated(View view) {
  for (size_t axis = 0; axis < view.sizes.size(); ++axis) {
    if (view.strides[axis] == 0) view.sizes[axis] = 1;
  }
  return ShapeOf(view);
}

Status CheckAttention(const Call& call) {
  if (call.type() == ElementType::kF32) return Failed("fused attention has no f32");
  if (!std::isfinite(call.form().scale) || call.form().scale <= 0) {
    return Failed("its scale is not a positive number");
  }
  // Each length has a plan of its own, which takes far longer to compile than a token to decode.
  if (call[kLhs].sizes[2] == 1 || call[kRhs].sizes[2] == 1) {
    return Failed("there is only one query or key");
  }
  for (const manifest::Operand& operand : call.form().operands) {
    const View& view = call[operand.role];
    const Shape shape = Unrepeated(view);
    const auto whole_vectors = [](int64_t stride) { return stride % kVectorElements == 0; };
    if (view.alignment() < View::kMaxAlignment || view.strides[3] != 1 ||
        !std::ranges::all_of(std::span(shape.strides).first(3), whole_vectors)) {
      return Failed("an operand's rows are not aligned to 16 bytes");
    }
    if (operand.role == kBias) continue;
    if (shape.sizes != view.sizes) return Failed("an operand repeats along an axis");
    if (view.sizes[3] > kMaxHeadSize || !whole_vectors(view.sizes[3])) {
      return Failed("the head size {} is not a multiple of 8 up to {}", view.sizes[3],
                    kMaxHeadSize);
    }
  }
  return {};
}

void AddAttention(const Call& call, GraphBuilder& graph) {
  const auto operand = [&](Role role) { return graph.Operand(role, Unrepeated(call[role])); };
  Shape keys = ShapeOf(call[kRhs]);
  std::swap(keys.sizes[2], keys.sizes[3]);
  std::swap(keys.strides[2], keys.strides[3]);
  const Sizes& queries = call[kLhs].sizes;
  const Shape scores = Dense({queries[0], queries[1], queries[2], keys.sizes[3]});
  const Shape rows = Dense({queries[0], queries[1], queries[2], 1});

  Descriptor value = graph.Matmul(operand(kLhs), graph.Operand(kRhs, keys), graph.Virtual(scores));
  value = graph.Binary(CUDNN_POINTWISE_MUL, value, graph.Scale(), graph.Virtual(scores));
  if (call.has(kBias)) {
    value = graph.Binary(CUDNN_POINTWISE_ADD, value, operand(kBias), graph.Virtual(scores));
  }
  const Descriptor max = graph.Reduce(CUDNN_REDUCE_TENSOR_MAX, value, graph.Virtual(rows));
  value = graph.Binary(CUDNN_POINTWISE_SUB, value, max, graph.Virtual(scores));
  value = graph.Unary(CUDNN_POINTWISE_EXP, value, graph.Virtual(scores));
  const Descriptor sum = graph.Reduce(CUDNN_REDUCE_TENSOR_ADD, value, graph.Virtual(rows));
  // Nothing reads the logarithm of each row's sum, but no engine matches a graph that lacks it.
  const Descriptor log = graph.Unary(CUDNN_POINTWISE_LOG, sum, graph.Virtual(rows));
  graph.Binary(CUDNN_POINTWISE_ADD, max, log, graph.Virtual(rows));
  // Both factors of a matmul must have one type.
  value =
      graph.Binary(CUDNN_POINTWISE_DIV, value, sum, graph.Virtual(scores, graph.operand_type()));
  graph.Matmul(value, operand(kValue), operand(kResult));
}

}  // namespace

Result<std::vector<Descriptor>> DescribeOperations(const Call& call, bool adds_to_result,
                                                   Descriptors& descriptors) {
  GraphBuilder graph(call, descriptors);
  if (call.form().kind == manifest::LibraryCall::Kind::kConvolution) {
    INGOT_RETURN_IF_ERROR(CheckConvolution(call));
    AddConvolution(call, adds_to_result, graph);
  } else {
    INGOT_RETURN_IF_ERROR(CheckAttention(call));
    AddAttention(call, graph);
  }
  return graph.Finish();
}

}  // namespace ingot::cuda
