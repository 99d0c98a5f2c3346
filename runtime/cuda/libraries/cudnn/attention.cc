// Attention and its gradients. cuDNN's fused engines take a graph only in exactly these forms.

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/cuda/libraries/cudnn/graph_builder.h"

namespace ingot::cuda {
namespace {

using enum manifest::Operand::Role;
using Form = manifest::LibraryCall;
using Tensor = CudnnTensor;

constexpr int64_t kMaxHeadSize = 256;
constexpr int64_t kVectorElements = 8;

Status Check(const Call& call, size_t version) {
  if (call.type() == ElementType::kF32) return Failed("fused attention has no f32");
  if (version == 91'000 || version == 91'001)
    return Failed("attention in versions 9.10.0 and 9.10.1 has known faults");
  if (version < 91'002 &&
      (call.has(kKeyLengths) || call.form().kind == Form::Kind::kAttentionGradient)) {
    return Failed("attention with lengths, and its gradient, need version 9.10.2 or later");
  }
  if (!std::isfinite(call.form().scale) || call.form().scale <= 0)
    return Failed("its scale is not a positive number");
  if (call[kLhs].sizes[2] == 1 || (call[kRhs].sizes[2] == 1 && !call.has(kKeyPages)))
    return Failed("there is only one query or key");
  for (const manifest::Operand& operand : call.form().operands) {
    const View& view = call[operand.role];
    if (view.type != call.type()) continue;
    const Layout layout = Layout::Of(view);
    const auto whole_vectors = [](int64_t stride) { return stride % kVectorElements == 0; };
    if (view.alignment() < View::kMaxAlignment || view.strides[3] != 1 ||
        !std::ranges::all_of(std::span(view.strides).first(3), whole_vectors)) {
      return Failed("an operand's rows are not aligned to 16 bytes");
    }
    if (operand.role == kBias) continue;
    if (layout.sizes != view.sizes) return Failed("an operand repeats along an axis");
    if (view.sizes[3] > kMaxHeadSize || !whole_vectors(view.sizes[3])) {
      return Failed("the head size {} is not a multiple of 8 up to {}", view.sizes[3],
                    kMaxHeadSize);
    }
  }
  return {};
}

class AttentionGraph {
 public:
  AttentionGraph(CudnnGraphBuilder& graph, size_t version)
      : graph_(graph),
        call_(graph.call()),
        // Older engines want a finite number.
        hidden_(version < 91'000 ? std::numeric_limits<float>::lowest() : -INFINITY),
        scores_(call_[kLhs].sizes) {
    scores_[3] = call_[kRhs].sizes[2] * (call_.has(kKeyPages) ? call_[kKeyPages].sizes[2] : 1);
    rows_ = Layout::Dense({scores_[0], scores_[1], scores_[2], 1});
    if (!call_.has(kKeyLengths)) return;
    query_lengths_ = Operand(kQueryLengths);
    key_lengths_ = Operand(kKeyLengths);
  }

  void AddForward() {
    Tensor value =
        Masked(Scores(Operand(kLhs), Cache(kRhs, kKeyPages, /*transposed=*/true), graph_.Scale()));
    const Tensor max = graph_.Reduce(CUDNN_REDUCE_TENSOR_MAX, value, graph_.Virtual(rows_));
    value = graph_.Pointwise(CUDNN_POINTWISE_EXP,
                             {graph_.Pointwise(CUDNN_POINTWISE_SUB, {value, max})});
    const Tensor sum = graph_.Reduce(CUDNN_REDUCE_TENSOR_ADD, value, graph_.Virtual(rows_));
    // No engine matches a graph that lacks the log-sum-exp, even if nothing reads it.
    const Tensor log = graph_.Pointwise(CUDNN_POINTWISE_LOG, {sum});
    graph_.Pointwise(CUDNN_POINTWISE_ADD, {max, log},
                     call_.has(kStatistics) ? Operand(kStatistics) : graph_.Virtual(rows_));
    // Both factors of a matmul must have one type.
    value = graph_.Pointwise(CUDNN_POINTWISE_DIV, {value, sum},
                             graph_.VirtualLike(value, graph_.operand_type()));
    graph_.Matmul(value, Cache(kValue, kValuePages, /*transposed=*/false), OverKeys(),
                  Operand(kResult));
  }

  // The gradient of the queries is written as it is, with no sums in f32 beside it. That selects
  // the engine whose results never vary.
  void AddBackward() {
    const Tensor queries = Operand(kLhs);
    const Layout key_layout = Layout::Of(call_[kRhs]);
    const Tensor keys = graph_.Operand(kRhs, key_layout.Transposed());
    const Tensor gradient = Operand(kResultGradient);
    const Tensor scale = graph_.Scale();

    Tensor sums = graph_.Pointwise(CUDNN_POINTWISE_MUL, {gradient, Operand(kResult)});
    sums = graph_.Reduce(CUDNN_REDUCE_TENSOR_ADD, sums, graph_.Virtual(rows_));
    sums = graph_.Pointwise(CUDNN_POINTWISE_MUL, {sums, graph_.Constant(1)},
                            graph_.InWorkspace(rows_));

    const Tensor shifted =
        graph_.Pointwise(CUDNN_POINTWISE_SUB, {Scores(queries, keys, scale), Operand(kStatistics)});
    const Tensor weights = graph_.Pointwise(CUDNN_POINTWISE_EXP, {Masked(shifted)});
    SumOverQueries(weights, gradient, kValueGradient);

    const Tensor values = graph_.Operand(kValue, Layout::Of(call_[kValue]).Transposed());
    Tensor slopes = graph_.Matmul(gradient, values, AcrossKeys(), graph_.VirtualLike(weights));
    slopes = graph_.Pointwise(CUDNN_POINTWISE_SUB, {slopes, sums});
    slopes = graph_.Pointwise(CUDNN_POINTWISE_MUL, {slopes, weights});
    slopes = graph_.Pointwise(CUDNN_POINTWISE_MUL, {slopes, scale});
    SumOverQueries(slopes, queries, kRhsGradient);
    graph_.Matmul(slopes, graph_.Reshape(keys, graph_.Virtual(key_layout)), OverKeys(),
                  Operand(kLhsGradient));
  }

 private:
  Tensor Operand(Role role) { return graph_.Operand(role, Layout::Of(call_[role])); }

  CudnnGraphBuilder::Lengths AcrossKeys() const {
    return {.rows = query_lengths_.descriptor, .columns = key_lengths_.descriptor};
  }
  CudnnGraphBuilder::Lengths OverKeys() const {
    return {.rows = query_lengths_.descriptor, .depth = key_lengths_.descriptor};
  }

  // The keys or the values.
  Tensor Cache(Role role, Role pages, bool transposed) {
    const auto oriented = [&](const Layout& layout) {
      return transposed ? layout.Transposed() : layout;
    };
    const View& view = call_[role];
    if (!call_.has(pages)) return graph_.Operand(role, oriented(Layout::Of(view)));
    const Tensor loaded = graph_.Virtual(
        oriented(Layout::Dense({scores_[0], view.sizes[1], scores_[3], view.sizes[3]})),
        graph_.operand_type());
    graph_.Add(CUDNN_BACKEND_OPERATION_PAGED_CACHE_LOAD_DESCRIPTOR,
               {{CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_CONTAINER_DESC, Operand(role).descriptor},
                {CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_PAGE_TABLE_DESC, Operand(pages).descriptor},
                {CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_SEQUENCE_DESC, key_lengths_.descriptor},
                {CUDNN_ATTR_OPERATION_PAGED_CACHE_LOAD_YDESC, loaded.descriptor}});
    return loaded;
  }

  Tensor Scores(const Tensor& queries, const Tensor& keys, const Tensor& scale) {
    const Tensor products =
        graph_.Matmul(queries, keys, AcrossKeys(), graph_.Virtual(Layout::Dense(scores_)));
    const Tensor scaled = graph_.Pointwise(CUDNN_POINTWISE_MUL, {products, scale});
    return call_.has(kBias) ? graph_.Pointwise(CUDNN_POINTWISE_ADD, {scaled, Operand(kBias)})
                            : scaled;
  }

  Tensor Masked(Tensor scores) {
    const auto apply = [&](cudnnPointwiseMode_t mode, const Tensor& a, const Tensor& b,
                           cudnnDataType_t type) {
      return graph_.Pointwise(mode, {a, b}, graph_.VirtualLike(scores, type), type);
    };
    const auto positions = [&](int64_t axis, cudnnDataType_t arithmetic) {
      return graph_.Pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores},
                              graph_.VirtualLike(scores, CUDNN_DATA_INT32), arithmetic, axis);
    };
    const auto keep = [&](const Tensor& stays) {
      scores = graph_.Pointwise(CUDNN_POINTWISE_BINARY_SELECT,
                                {scores, graph_.Constant(hidden_), stays});
    };
    if (call_.has(kKeyLengths)) {
      const Tensor row = positions(2, CUDNN_DATA_INT32);
      const Tensor key = positions(3, CUDNN_DATA_INT32);
      const Tensor has_row = apply(CUDNN_POINTWISE_CMP_LT, row, query_lengths_, CUDNN_DATA_BOOLEAN);
      const Tensor has_key = apply(CUDNN_POINTWISE_CMP_LT, key, key_lengths_, CUDNN_DATA_BOOLEAN);
      keep(apply(CUDNN_POINTWISE_LOGICAL_AND, has_row, has_key, CUDNN_DATA_BOOLEAN));
    }
    if (call_.form().diagonal == Form::Diagonal::kNone) return scores;
    Tensor last_key = positions(2, CUDNN_DATA_FLOAT);
    const Tensor key = positions(3, CUDNN_DATA_FLOAT);
    if (call_.form().diagonal == Form::Diagonal::kBottomRight) {
      last_key = apply(CUDNN_POINTWISE_ADD, last_key, key_lengths_, CUDNN_DATA_INT32);
      last_key = apply(CUDNN_POINTWISE_SUB, last_key, query_lengths_, CUDNN_DATA_INT32);
    }
    keep(apply(CUDNN_POINTWISE_CMP_GE, last_key, key, CUDNN_DATA_BOOLEAN));
    return scores;
  }

  // transpose(factors) * matrix, which the heads of a group then add up.
  void SumOverQueries(const Tensor& factors, const Tensor& matrix, Role result) {
    const Tensor transposed = graph_.Reshape(
        factors, graph_.Virtual(Layout::Dense(scores_).Transposed(), graph_.operand_type()));
    const CudnnGraphBuilder::Lengths lengths = {.rows = key_lengths_.descriptor,
                                                .depth = query_lengths_.descriptor};
    Sizes sizes = call_[result].sizes;
    if (std::exchange(sizes[1], scores_[1]) == scores_[1]) {
      graph_.Matmul(transposed, matrix, lengths, Operand(result));
      return;
    }
    const Tensor of_heads = graph_.Matmul(
        transposed, matrix, lengths, graph_.Virtual(Layout::Dense(sizes), graph_.operand_type()));
    graph_.Reduce(CUDNN_REDUCE_TENSOR_ADD, of_heads, Operand(result));
  }

  CudnnGraphBuilder& graph_;
  const Call& call_;
  float hidden_;  // The score of a key that is masked.
  Sizes scores_;
  Layout rows_;
  Tensor query_lengths_;
  Tensor key_lengths_;
};

}  // namespace

Status AddAttention(CudnnGraphBuilder& graph, size_t cudnn_version) {
  INGOT_RETURN_IF_ERROR(Check(graph.call(), cudnn_version));
  AttentionGraph attention(graph, cudnn_version);
  graph.call().form().kind == Form::Kind::kAttention ? attention.AddForward()
                                                     : attention.AddBackward();
  return {};
}

}  // namespace ingot::cuda
