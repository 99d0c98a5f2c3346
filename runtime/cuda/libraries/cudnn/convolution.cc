// Convolutions and their gradients. cuDNN infers the groups from the channels of the operands.

#include <algorithm>

#include "runtime/cuda/libraries/cudnn/graph_builder.h"

namespace ingot::cuda {
namespace {

using enum manifest::Operand::Role;
using Form = manifest::LibraryCall;

// cuDNN lists the channels second, whatever their place in memory, and wants two spatial axes.
Layout ChannelsLast(Sizes sizes) {
  if (sizes.size() == 3) sizes.insert(sizes.begin() + 1, 1);
  Layout layout = Layout::Dense(sizes);
  for (Sizes* list : {&layout.sizes, &layout.strides})
    std::rotate(list->begin() + 1, list->end() - 1, list->end());
  return layout;
}

Status Check(const Call& call) {
  const Form& form = call.form();
  if (form.activation == Form::Activation::kGelu) return Failed("it has GELU");
  if (std::min(std::ranges::min(form.low), std::ranges::min(form.high)) < 0)
    return Failed("its padding is negative");
  for (const manifest::Operand& operand : form.operands) {
    const View& view = call[operand.role];
    const Layout layout = Layout::Of(view);
    if (layout.sizes != view.sizes || layout.strides != Layout::Dense(view.sizes).strides)
      return Failed("an operand is not dense");
  }
  return {};
}

Descriptor WindowOf(const Form& form, Descriptors& descriptors) {
  // One spatial axis becomes the second of two.
  const auto padded = [](Sizes list, int64_t first) {
    if (list.size() == 1) list.insert(list.begin(), first);
    return list;
  };
  return descriptors.Make(
      CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
      {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT},
       {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION},
       {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::max<int64_t>(std::ssize(form.strides), 2)},
       {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, padded(form.low, 0)},
       {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, padded(form.high, 0)},
       {CUDNN_ATTR_CONVOLUTION_DILATIONS, padded(form.dilations, 1)},
       {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, padded(form.strides, 1)}});
}

// The three operations differ only in their names, and in which tensor they write.
void Convolve(CudnnGraphBuilder& graph, Descriptor image, Descriptor filter, Descriptor result) {
  const Form& form = graph.call().form();
  const Descriptor window = WindowOf(form, graph.descriptors());
#define INGOT_ADD(operation, prefix, x, w, y)                                 \
  graph.Add(CUDNN_BACKEND_OPERATION_CONVOLUTION_##operation##_DESCRIPTOR,     \
            {{CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##x, image},        \
             {CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##w, filter},       \
             {CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##y, result},       \
             {CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_CONV_DESC, window}, \
             {CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_ALPHA, 1.0F},       \
             {CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_BETA, 0.0F}})
  if (form.kind == Form::Kind::kConvolution) INGOT_ADD(FORWARD, FORWARD, X, W, Y);
  if (form.kind == Form::Kind::kImageGradient) INGOT_ADD(BACKWARD_DATA, BWD_DATA, DX, W, DY);
  if (form.kind == Form::Kind::kFilterGradient) INGOT_ADD(BACKWARD_FILTER, BWD_FILTER, X, DW, DY);
#undef INGOT_ADD
}

}  // namespace

// The order of the epilogue is that of cuDNN's precompiled engines.
Status AddConvolution(CudnnGraphBuilder& graph, bool adds_to_result) {
  const Call& call = graph.call();
  INGOT_RETURN_IF_ERROR(Check(call));
  const bool has_residual = call.has(kResidual) || adds_to_result;
  const bool relu = call.form().activation == Form::Activation::kRelu;
  const Layout layout = ChannelsLast(call[kResult].sizes);
  int stages_left = int{has_residual} + int{call.has(kBias)} + int{relu};
  const auto next = [&] {
    return stages_left-- > 0 ? graph.Virtual(layout) : graph.Operand(kResult, layout);
  };
  const auto operand = [&](Role role) {
    return graph.Operand(role, ChannelsLast(call[role].sizes));
  };

  CudnnTensor value = next();
  Convolve(graph, operand(kLhs).descriptor, operand(kRhs).descriptor, value.descriptor);
  if (has_residual)
    value = graph.Pointwise(CUDNN_POINTWISE_ADD,
                            {value, operand(adds_to_result ? kResult : kResidual)}, next());
  if (call.has(kBias)) {
    Sizes sizes(call[kResult].sizes.size(), 1);
    sizes.back() = call[kBias].sizes[0];
    value = graph.Pointwise(CUDNN_POINTWISE_ADD, {value, graph.Operand(kBias, ChannelsLast(sizes))},
                            next());
  }
  if (relu) graph.Pointwise(CUDNN_POINTWISE_RELU_FWD, {value}, next());
  return {};
}

}  // namespace ingot::cuda
