// The choice of the call. attention_staging.cc has the rounds before and after it.

#include "compiler/codegen/cuda/libraries/attention_call.h"

#include "compiler/codegen/access.h"
#include "compiler/codegen/cuda/libraries/pages.h"

namespace ingot::cuda {
namespace {

using mlir::Value;
using Diagonal = manifest::LibraryCall::Diagonal;
using Variation = manifest::LibraryCall::Variation;
using enum AttentionResult;
using enum ElementType;

// The axes along which a mask may vary.
enum : uint8_t { kSequence, kKeyHead, kGroup, kQuery };

constexpr int64_t kVector = 8;
constexpr int64_t kLargestHead = 256;
constexpr int64_t kLargestTrainedHead = 128;
// cuDNN up to 9.15 needs lengths for a gradient, unless the keys are a multiple of this.
constexpr int64_t kKeyTile = 128;

bool DependsOn(Value scalar, Value product) {
  mlir::Operation* op = scalar.getDefiningOp();
  if (op == nullptr) return scalar == product;
  return llvm::any_of(op->getOperands(), [&](Value input) { return DependsOn(input, product); });
}

Value Uncast(Value scalar) {
  MapOp cast = DefiningMap(scalar, Fn::kCast);
  return cast && IsFloat(ElementOf(cast.getOperand(0))) ? Uncast(cast.getOperand(0)) : scalar;
}

// [sequences, key heads, group, lines, last] as cuDNN's four axes.
std::optional<View> WithHeads(std::optional<View> view, bool may_repeat = false) {
  if (!view || view->strides.back() != 1) return std::nullopt;
  auto& [buffer, type, offset, sizes, strides] = *view;
  if (sizes[kGroup] == 1) strides[kGroup] = strides[kKeyHead];
  if (sizes[kKeyHead] != 1 && strides[kKeyHead] != sizes[kGroup] * strides[kGroup])
    return std::nullopt;
  sizes[kGroup] = sizes[kGroup] * sizes[kKeyHead];
  sizes.erase(sizes.begin() + kKeyHead);
  strides.erase(strides.begin() + kKeyHead);
  const auto suits = [&](const Dim& stride) {
    return Mod(stride, kVector) == 0 && (may_repeat || stride != 0);
  };
  return Mod(offset, kVector) == 0 && llvm::all_of(llvm::drop_end(strides), suits) ? view
                                                                                   : std::nullopt;
}

}  // namespace

std::optional<AttentionCall> AttentionCall::For(KernelOp kernel) {
  // The last axis of the batch is usually that of the heads, but there may be none.
  for (const size_t head_axes : {1, 0}) {
    AttentionCall call(kernel, head_axes);
    if (call.Build()) return call;
  }
  return std::nullopt;
}

AttentionCall::AttentionCall(KernelOp kernel, size_t head_axes)
    : kernel_(kernel), op_(*kernel.getOps<AttentionOp>().begin()) {
  const Dims batch = op_.batch();
  head_axes = std::min(head_axes, batch.size());
  sequences_ = Product(batch.first(batch.size() - head_axes));
  key_heads_ = Product(batch.last(head_axes));
  group_ = Product(op_.rows().first(op_.rows().size() - 1));
  queries_ = op_.rows().back();
  keys_ = op_.key_count();
}

bool AttentionCall::Build() {
  const auto suits = [&](Value matrix) {
    const int64_t head = ShapeOf(matrix).back().constant();
    return head % kVector == 0 && head <= (op_.is_gradient() ? kLargestTrainedHead : kLargestHead);
  };
  if (!IsHalf(ElementOf(op_.queries())) || op_.HasFactor() || !suits(op_.keys()) ||
      !suits(op_.values()) || kernel_.getTies() ||
      kernel_.getNumResults() != llvm::range_size(kernel_.getOps<AttentionOp>())) {
    return false;
  }
  const std::optional<double> scale = ScaleOf(op_.score(), 1);
  if (!scale || !(*scale > 0) || !std::isnormal(static_cast<float>(*scale))) return false;
  using Kind = manifest::LibraryCall::Kind;
  call_.form.kind = op_.is_gradient() ? Kind::kAttentionGradient : Kind::kAttention;
  call_.form.scale = static_cast<float>(*scale);
  if (!(sequences_ * key_heads_ * group_).is_constant()) call_.form.variation = Variation::kBatch;
  if (!queries_.is_constant() || !keys_.is_constant()) call_.form.variation = Variation::kLengths;
  // For a single query, the kernel splits the keys and reads them once for a whole group of heads.
  call_.guards = {queries_ - 2, keys_ - 2};
  if (!AddMatrices() || !ChooseMasks()) return false;

  call_.finishes = op_.is_gradient() || op_.getRanged() || has_offset_ ||
                   op_.getGuard() != RowGuard::kNone || kernel_.getNumResults() > 1;
  if (call_.finishes)
    call_.Add(Role::kStatistics,
              call_.Allocate(kF32, {sequences_, key_heads_ * group_, queries_, 1}));
  if (op_.is_gradient()) {
    doubts_ = call_.Allocate(kBool, {sequences_ * key_heads_});
    call_.prepares = true;
  }
  return llvm::none_of(call_.guards, [](const Dim& guard) { return IsKnownAtMost(guard, -1); });
}

// The multiple of the product in `scalar`, if the rest does not depend on the product. The score
// has `outer` times that.
std::optional<double> AttentionCall::ScaleOf(Value scalar, double outer) {
  scalar = Uncast(scalar);
  if (scalar == op_.product()) return outer;
  auto map = scalar.getDefiningOp<MapOp>();
  const auto depends = [&](Value input) { return DependsOn(input, op_.product()); };
  if (!map || map.getNumOperands() < 2 || llvm::count_if(map.getInputs(), depends) != 1)
    return std::nullopt;
  const unsigned inner = llvm::find_if(map.getInputs(), depends) - map.getInputs().begin();
  const Fn fn = map.getFn();
  if (fn == Fn::kAdd || (fn == Fn::kSub && inner == 0)) {
    has_offset_ = true;
    return ScaleOf(map.getOperand(inner), outer);
  }
  if (fn == Fn::kSelect && inner == 0) return std::nullopt;
  const std::optional<HostTensor> other =
      SplatOf(map.getOperand((fn == Fn::kSelect ? 3 : 1) - inner));
  if (!other) return std::nullopt;
  const auto constant = other->Get<double>(0);
  if (fn == Fn::kMul) return ScaleOf(map.getOperand(inner), outer * constant);
  if (fn == Fn::kDiv && inner == 0) return ScaleOf(map.getOperand(inner), outer / constant);
  if (fn != Fn::kSelect || !(outer * constant <= kHiddenScore)) return std::nullopt;
  has_offset_ = true;
  masks_.emplace_back(map.getOperand(0), inner == 1);
  return ScaleOf(map.getOperand(inner), outer);
}

// Of ranges or of extras.
bool AttentionCall::Varies(mlir::ValueRange tensors, std::initializer_list<size_t> axes) const {
  const Index at = Positions("v", Shape{sequences_, key_heads_, group_, queries_, keys_});
  return llvm::any_of(tensors, [&](Value tensor) {
    const Dims key = Dims(at).last(RankOf(tensor) == RankOf(op_.queries()) ? 1 : 0);
    const Index rows =
        Join({Delinearize(at[kGroup], op_.rows().first(op_.rows().size() - 1)), Index{at[kQuery]}});
    const Index batch =
        Reindex(Index{at[kSequence], at[kKeyHead]}, Shape{sequences_, key_heads_}, op_.batch());
    return llvm::any_of(
        axes, [&](size_t axis) { return VariesAlong(tensor, Join({batch, rows, key}), at[axis]); });
  });
}

bool AttentionCall::ChooseMasks() {
  const mlir::ValueRange range = op_.range();
  const bool is_window = op_.getRanged() && Varies(range.take_front(), {kQuery});
  const bool is_causal = !is_window && Varies(range, {kQuery});
  const bool is_square = queries_ == keys_;
  const bool range_by_head = Varies(range, {kKeyHead, kGroup});
  const bool range_by_sequence = Varies(range, {kSequence});
  bool by_query = Varies(op_.extras(), {kQuery});
  // The kernel skips the keys outside a window, which a bias could only hide.
  if (is_window && !by_query) return false;

  // cuDNN would leave the gradients of the keys past a length unwritten.
  const bool lengths_can_mask = !op_.is_gradient() || (is_causal && !range_by_sequence);
  const std::optional<HostTensor> begin = op_.getRanged() ? SplatOf(range.front()) : std::nullopt;
  bias_has_range_ = op_.getRanged() &&
                    !(begin && begin->Get<int64_t>(0) <= 0 && !range_by_head && lengths_can_mask);
  // cuDNN has no bias together with a diagonal from the bottom right.
  if (is_causal && !is_square && (has_offset_ || bias_has_range_)) {
    by_query = bias_has_range_ = true;
  } else if (is_causal) {
    call_.form.diagonal = is_square ? Diagonal::kTopLeft : Diagonal::kBottomRight;
  }
  if (call_.form.diagonal == Diagonal::kBottomRight) call_.guards.push_back(keys_ - queries_);

  const bool is_whole = !op_.getRanged() || range_by_head || is_window ||
                        (is_causal && is_square && !range_by_sequence);
  const bool is_paged =
      call_.Find(Role::kKeyPages) != nullptr || call_.Find(Role::kValuePages) != nullptr;
  if (is_paged || call_.form.diagonal == Diagonal::kBottomRight ||
      (op_.is_gradient() ? Mod(keys_, kKeyTile) != 0 : !is_whole)) {
    for (const Role role : {Role::kQueryLengths, Role::kKeyLengths})
      call_.Add(role, call_.Allocate(kI32, {sequences_, 1, 1, 1}));
    call_.prepares = true;
  }
  if (!has_offset_ && !bias_has_range_) return true;
  return AddBias({Varies(op_.extras(), {kSequence}) || (bias_has_range_ && range_by_sequence),
                  Varies(op_.extras(), {kKeyHead, kGroup}) || (bias_has_range_ && range_by_head),
                  by_query});
}

// `varies` is for sequences, heads and queries. cuDNN reads a bias in place if it is just added.
bool AttentionCall::AddBias(const std::array<bool, 3>& varies) {
  MapOp sum = DefiningMap(Uncast(op_.score()), Fn::kAdd);
  const auto is_extra = [&](Value term) {
    return Uncast(term) == op_.getBody()->getArguments().back();
  };
  if (sum && op_.extras().size() == 1 && op_.getBody()->getArguments().back().hasOneUse() &&
      llvm::any_of(sum.getInputs(), is_extra) &&
      llvm::count_if(op_.getOps<MapOp>(),
                     [](MapOp map) {
                       return !llvm::is_contained({Fn::kCast, Fn::kMul, Fn::kDiv}, map.getFn());
                     }) == 1 &&
      !bias_has_range_ && ElementOf(op_.extras()[0]) == ElementOf(op_.queries())) {
    const Value extra = op_.extras()[0];
    if (call_.Add(Role::kBias,
                  WithHeads(View::OfReshaped(extra, SizesOf(extra, false)), /*may_repeat=*/true)))
      return true;
  }
  const Shape whole = {sequences_, key_heads_ * group_, queries_, keys_};
  Shape stored = whole;
  for (const auto [size, is_needed] : llvm::zip(stored, varies)) size = is_needed ? size : 1;
  const auto allocate = [&](ElementType type, const Dim& pitch) {
    stored.back() = pitch;
    View view = call_.Allocate(type, stored);
    view.sizes = whole;
    for (const auto [stride, is_needed] : llvm::zip(view.strides, varies))
      stride = is_needed ? stride : 0;
    return view;
  };
  const View bias = allocate(ElementOf(op_.queries()), CeilDiv(keys_, kVector) * kVector);
  if (has_offset_) coarse_rows_ = allocate(kBool, 1);
  call_.prepares = true;
  return call_.Add(Role::kBias, bias);
}

Shape AttentionCall::SizesOf(Value tensor, bool of_keys) const {
  return {sequences_, key_heads_, of_keys ? 1 : group_, of_keys ? keys_ : queries_,
          ShapeOf(tensor).back()};
}

bool AttentionCall::AddMatrices() {
  const auto add = [&](Role role, Value tensor) {
    return call_.Add(role, WithHeads(View::OfReshaped(tensor, SizesOf(tensor, false))));
  };
  if (!add(Role::kLhs, op_.queries()) || !AddKeys(Role::kRhs, Role::kKeyPages, op_.keys()) ||
      !AddKeys(Role::kValue, Role::kValuePages, op_.values())) {
    return false;
  }
  if (op_.is_gradient()) {
    return op_.has_output() && add(Role::kResult, op_.output()) &&
           add(Role::kResultGradient, op_.output_gradient()) && AddGradients();
  }
  for (AttentionOp op : kernel_.getOps<AttentionOp>()) {
    if (op.getGives() != kOutput || !IsHalf(ElementOf(op))) continue;
    return call_.Add(Role::kResult, WithHeads(View::OfResult(kernel_, op, SizesOf(op, false))));
  }
  return false;
}

// cuDNN gives all three. One that nobody needs goes to scratch memory.
bool AttentionCall::AddGradients() {
  const std::array roles = {Role::kLhsGradient, Role::kRhsGradient, Role::kValueGradient};
  const std::array kinds = {kQueryGradient, kKeyGradient, kValueGradient};
  for (const auto [operand, role, kind] : llvm::enumerate(roles, kinds)) {
    const Shape sizes = SizesOf(op_.getOperand(operand), operand > 0);
    const auto ops = kernel_.getOps<AttentionOp>();
    const auto op = llvm::find_if(ops, [&](AttentionOp each) { return each.getGives() == kind; });
    if (!call_.Add(role, WithHeads(op == ops.end() ? call_.Allocate(ElementOf(op_), sizes)
                                                   : View::OfResult(kernel_, *op, sizes))))
      return false;
  }
  return true;
}

bool AttentionCall::AddKeys(Role role, Role pages_role, Value tensor) {
  if (call_.Add(role, WithHeads(View::OfReshaped(tensor, SizesOf(tensor, true))))) return true;
  const std::optional<Pages> pages =
      op_.is_gradient() ? std::nullopt : Pages::Of(tensor, sequences_, key_heads_);
  return pages && call_.Add(role, WithHeads(pages->cache())) &&
         call_.Add(pages_role, call_.Allocate(kI32, {sequences_, 1, pages->per_sequence(), 1}));
}

}  // namespace ingot::cuda
