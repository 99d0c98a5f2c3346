// Puts every remaining operation in a kernel.
//
// The pass goes backwards. An operation that something still reads becomes a kernel, if it is not
// one yet, and takes in the pointwise operations that produce its operands:
//
// - One that computes nothing (a view, a pad, a scalar) is copied into each kernel that reads it.
// - One that computes is taken only by its sole reader, and only if each of its elements is read
//   once. Fusion thus saves a store, a load and a launch, and never repeats work.
// - Contractions and windows address their image directly, so they take only views that keep its
//   channels side by side. Pooling and depthwise convolution also widen bytes as they read them,
//   which beats reading floats.
// - The epilogue of a kernel that a library should run takes only broadcasts and reshapes.
//   A library also reads a transposed matrix in place, and an attention's keys through a `gather`.
// - An algorithm takes nothing.
//
// Weights, and reshapes that no kernel takes, stay outside: they name memory and run no code. So
// does what the runtime carries out itself. A producer that is refused becomes a kernel of its own,
// whose `stop` is the reason.

#include <map>

#include "compiler/passes/fusion/epilogue.h"
#include "compiler/passes/fusion/libraries.h"
#include "compiler/passes/fusion/outline.h"
#include "compiler/passes/passes.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

// Keeps kernels quick to compile.
constexpr int64_t kMostEvaluations = 64;
constexpr int64_t kMostParts = 31;
// Windows up to this far apart still use most of each cache line, between them.
constexpr int64_t kWidestWindowStride = 4;
// In elements: a cache line, and a second-level cache.
constexpr int64_t kWideStride = 16;
constexpr int64_t kLeastUncachedElements = 1 << 18;

// One of the ways in which a kernel reads a tensor.
struct Read {
  Index index;
  // An element may be read more than once.
  bool repeats = false;
  // If an emitter takes pointers into the tensor: the positions with which they must advance
  // evenly.
  Index strided;
  // The position with which they must advance by one element. A constant stands for none.
  Dim channel;
  // Whether a few elements will do too: a filter's gradient steps from window to window.
  bool is_of_windows = false;
  // A position that may take the place of `channel`.
  Dim other_channel;
  // Whether a `gather` may pick the pages of the tensor.
  bool may_be_paged = false;
  // Whether a `gather` picks whole rows of it, and about as many as it has.
  bool is_sampled = false;

  bool operator==(const Read&) const = default;
};

// Why each operation was left out of a kernel that reads it.
using Refusals = llvm::DenseMap<Operation*, llvm::StringRef>;

llvm::StringRef StopOf(Operation* op, const Refusals& refusals) {
  if (refusals.contains(op)) return refusals.at(op);
  if (op->use_empty()) return "nothing reads the result";
  Operation* user = *op->user_begin();
  if (mlir::isa<ReshapeOp>(user)) return StopOf(user, refusals);
  if (AnchorOf(user) == Anchor::kAlgorithm) return "an algorithm reads the result from memory";
  if (mlir::isa<KernelOp>(user)) return "a matmul reads the result as a packed operand";
  return mlir::isa<mlir::func::ReturnOp>(user) ? "the result is an output"
                                               : "the runtime reads the result";
}

bool ComputesNothing(Operation* op) {
  return IsView(op) || mlir::isa<PadOp, OverlapsOp, ConstantOp, DimOp, IotaOp>(op);
}

bool GivesPanels(Operation* op) {
  while (IsView(op)) op = op->getOperand(0).getDefiningOp();
  return op != nullptr && (mlir::isa<UnpackOp>(op) || kWidensAttribute.Of(op));
}

bool IsInWords(Value rhs) {
  return IsView(rhs.getDefiningOp()) && !mlir::isa<UnpackOp>(rhs.getDefiningOp()) &&
         GivesPanels(rhs.getDefiningOp());
}

// As where a channels-last image is normalised over its pixels.
bool ScattersLongRows(Operation* op) {
  auto transpose = mlir::dyn_cast<TransposeOp>(op);
  if (!transpose || RankOf(transpose) == 0) return false;
  const Shape& shape = ShapeOf(transpose.getInput());
  const Dim stride = Product(Dims(shape).subspan(transpose.getPermutation().back() + 1));
  return Typical(stride) >= kWideStride && Ample(Product(shape)) >= kLeastUncachedElements;
}

// Whether a kernel reads the result that must have it in memory.
bool IsStoredAnyway(Operation* op) {
  return llvm::any_of(op->getUsers(), [](Operation* user) {
    return AnchorOf(user) == Anchor::kContraction || AnchorOf(user) == Anchor::kWindow;
  });
}

// As where an image is read at the points of a grid, with all of its channels.
bool SamplesRows(GatherOp gather) {
  const Dims input = ShapeOf(gather.getInput());
  return gather.getAxis() + gather.getIndices().size() < input.size() &&
         4 * Typical(Product(ShapeOf(gather))) >= Typical(Product(input));
}

bool MovesLastAxis(Operation* op) {
  auto transpose = mlir::dyn_cast<TransposeOp>(op);
  return transpose && RankOf(transpose) > 0 &&
         transpose.getPermutation().back() != RankOf(transpose) - 1;
}

// How the emitter of `anchor` reads one of its operands.
Read AnchorRead(Operation* anchor, mlir::OpOperand& operand, Anchor kind, bool is_for_library) {
  Read read{Positions("a", ShapeOf(operand.get()))};
  if (auto attention = mlir::dyn_cast<AttentionOp>(anchor); attention && is_for_library) {
    if (!attention.IsMatrix(operand.getOperandNumber())) return read;
    read.repeats = true;
    read.channel = read.index.back();
    read.strided = {read.channel};
    read.may_be_paged = !attention.is_gradient() && operand.getOperandNumber() > 0;
  }
  if (kind == Anchor::kContraction || kind == Anchor::kWindow) {
    auto conv = mlir::dyn_cast<ConvOp>(anchor);
    const auto is_padded = [](const WindowAxis& axis) { return axis.low + axis.high > 0; };
    const bool any_layout =
        conv && !is_for_library && conv.HasThinInput() && llvm::none_of(conv.window(), is_padded);
    read.repeats = true;
    // Scales and zero points are not read through pointers, so they may be constants.
    if (mlir::isa<QuantizedDotOp>(anchor) && operand.getOperandNumber() > 1) return read;
    read.strided = read.index;
    if (!any_layout) read.channel = read.index.back();
    auto dot = mlir::dyn_cast<DotOp>(anchor);
    // Panels behind views are of words, whose elements must be neighbours on the left too.
    read.is_of_windows = dot && dot.getDepthRank() > 1 && !IsInWords(dot.getRhs());
    if (dot && is_for_library) read.other_channel = read.index.end()[-2];
  }
  return read;
}

class Group {
 public:
  Group(Operation* root, const Order& order, const FuseProducersOptions& options)
      : order_(order), kind_(AnchorOf(root)), options_(options) {
    members_.push_back(root);
    auto kernel = mlir::dyn_cast<KernelOp>(root);
    const Value result = kernel ? kernel.Computed() : root->getResult(0);
    reads_[result] = {{Positions("i", ShapeOf(result))}};
    if (kernel) {
      for (Operation& op : llvm::reverse(kernel.getBody()->without_terminator())) Trace(&op);
      for (const auto [argument, input] :
           llvm::zip(kernel.getBody()->getArguments(), kernel.getInputs())) {
        for (const Read& read : std::vector(reads_[argument])) AddRead(input, read);
      }
    } else {
      Trace(root);
    }
    Offer(root);
  }

  // The kernel's operations, in order. The latest candidate goes first, so that all of a producer's
  // readers that will join have done so by the time that it is judged.
  std::vector<Operation*> Grow(Refusals& refusals) && {
    while (!candidates_.empty()) {
      Operation* producer = candidates_.extract(std::prev(candidates_.end())).mapped();
      // Scalars, `unpack` and widening are less operations than ways to give an operand.
      const bool is_operand = GivesPanels(producer) || SplatOf(producer->getResult(0));
      if (!options_.optimize && !is_operand) continue;
      if (const std::optional<llvm::StringRef> refusal = Refusal(producer)) {
        refusals[producer] = *refusal;
        continue;
      }
      if (llvm::all_of(producer->getUsers(), [&](Operation* user) { return IsPrivate(user); })) {
        private_.insert(producer);
      }
      members_.push_back(producer);
      // Panels are in memory, perhaps as one row of a stack.
      if (mlir::isa<UnpackOp>(producer)) {
        TakeViewsOfWeight(producer->getOperand(0));
        continue;
      }
      if (!GivesPanels(producer)) Trace(producer);
      Offer(producer);
    }
    std::ranges::reverse(members_);
    return std::move(members_);
  }

 private:
  bool IsPrivate(Operation* op) const { return op == members_.front() || private_.contains(op); }

  void TakeViewsOfWeight(Value value) {
    std::vector<Operation*> views;
    for (; IsView(value.getDefiningOp()); value = views.back()->getOperand(0)) {
      views.push_back(value.getDefiningOp());
    }
    if (value.getDefiningOp<WeightOp>()) llvm::append_range(members_, views);
  }

  void Offer(Operation* member) {
    if (kind_ == Anchor::kAlgorithm) return;
    for (const Value operand : member->getOperands()) {
      Operation* producer = operand.getDefiningOp();
      if (producer && IsPointwise(producer) && !mlir::isa<WeightOp>(producer)) {
        candidates_[order_[producer]] = producer;
      }
    }
  }

  void AddRead(Value value, const Read& read) {
    if (!llvm::is_contained(reads_[value], read)) reads_[value].push_back(read);
  }

  // Derives the reads of `op`'s operands from those of its result.
  void Trace(Operation* op) {
    if (!IsPointwise(op)) {
      may_widen_ = MayWidenImage(op);
      scans_ = mlir::isa<ScanOp>(op);
      const bool is_for_library = options_.target.has_libraries && LibraryWins(op);
      has_library_epilogue_ = is_for_library && kind_ == Anchor::kContraction;
      for (mlir::OpOperand& operand : op->getOpOperands()) {
        AddRead(operand.get(), AnchorRead(op, operand, kind_, is_for_library));
      }
      return;
    }
    for (const Read& read : std::vector(reads_[op->getResult(0)])) {
      ++evaluations_;
      if (mlir::isa<ConcatOp>(op)) parts_ += op->getNumOperands();
      for (const ElementSource& source : ReadsOf(op, read.index)) {
        const bool spreads = mlir::isa<BroadcastOp, DequantizeOp, WindowsOp, GatherOp, PadOp>(op) &&
                             (!mlir::isa<PadOp>(op) || source.index.empty());
        Read below = read;
        below.index = source.index;
        below.repeats |= spreads;
        if (auto gather = mlir::dyn_cast<GatherOp>(op); gather && read.may_be_paged) {
          below.may_be_paged = false;
          if (source.tensor != gather.getInput()) below = {source.index};
        }
        if (auto gather = mlir::dyn_cast<GatherOp>(op)) {
          below.is_sampled = source.tensor == gather.getInput() && SamplesRows(gather);
        }
        AddRead(source.tensor, below);
      }
    }
  }

  std::optional<llvm::StringRef> Refusal(Operation* producer) {
    if (GivesPanels(producer)) return std::nullopt;
    const std::vector<Read>& reads = reads_[producer->getResult(0)];
    if (has_library_epilogue_ && !mlir::isa<BroadcastOp, ReshapeOp, ConstantOp>(producer) &&
        llvm::any_of(reads, [](const Read& read) { return read.strided.empty(); })) {
      return "a library's epilogue cannot compute it";
    }
    const bool is_free = ComputesNothing(producer);
    if (evaluations_ >= (is_free ? 4 : 1) * kMostEvaluations) {
      return "its reader is as long as a kernel may be";
    }
    if (mlir::isa<ConcatOp>(producer) && parts_ > 0 &&
        parts_ + producer->getNumOperands() > kMostParts) {
      return "its reader joins as many parts as a kernel may";
    }
    const bool wants_rows =
        kind_ == Anchor::kRow ? !scans_ : kind_ == Anchor::kReduction && IsStoredAnyway(producer);
    if (wants_rows && options_.target.workers == TargetDescription::Workers::kThreads &&
        ScattersLongRows(producer)) {
      return "its reader would take each element from another cache line";
    }
    if (MovesLastAxis(producer) && llvm::any_of(reads, std::mem_fn(&Read::is_sampled))) {
      return "its reader would take each element from another cache line";
    }
    if (is_free) {
      const auto is_addressable = [&](const Read& read) {
        return read.strided.empty() || KeepsAddressable(producer, read);
      };
      if (llvm::all_of(reads, is_addressable)) return std::nullopt;
      return "its reader needs evenly spaced elements in memory";
    }
    if (may_widen_ && WidensBytes(producer)) return std::nullopt;
    if (mlir::isa<GatherOp>(producer) &&
        llvm::all_of(reads, [](const Read& read) { return read.may_be_paged; }))
      return std::nullopt;
    if (!llvm::all_of(producer->getUsers(), [&](Operation* user) { return IsPrivate(user); })) {
      return "the result has several readers";
    }
    if (reads.size() != 1 || reads[0].repeats) return "its reader uses an element more than once";
    return std::nullopt;
  }

  static bool KeepsAddressable(Operation* view, const Read& read) {
    if (!IsView(view)) return false;
    const ElementSource source = ReadsOf(view, read.index).front();
    const Dim offset = Linearize(source.index, ShapeOf(source.tensor));
    const auto is_even = [&](const Dim& position) { return offset.StrideOf(position).has_value(); };
    if (!llvm::all_of(read.strided, is_even)) return false;
    if (IsContiguous(source.index, ShapeOf(source.tensor), read.channel)) return true;
    if (!read.other_channel.is_constant() &&
        IsContiguous(source.index, ShapeOf(source.tensor), read.other_channel))
      return true;
    if (!read.is_of_windows) return false;
    // Only the last of a chain of views says where the elements really lie.
    Read below = read;
    below.index = source.index;
    return IsKnownAtMost(*offset.StrideOf(read.channel), kWidestWindowStride) ||
           KeepsAddressable(source.tensor.getDefiningOp(), below);
  }

  const Order& order_;
  Anchor kind_;
  const FuseProducersOptions& options_;
  bool has_library_epilogue_ = false;
  bool may_widen_ = false;
  bool scans_ = false;
  std::vector<Operation*> members_;
  llvm::DenseSet<Operation*> private_;  // Members that nothing outside the group reads.
  std::map<int64_t, Operation*> candidates_;
  llvm::DenseMap<Value, std::vector<Read>> reads_;
  int64_t evaluations_ = 0;
  int64_t parts_ = 0;  // Of its concats.
};

}  // namespace

#define GEN_PASS_DEF_FUSEPRODUCERS
#include "compiler/passes/passes.h.inc"

struct FuseProducersPass : impl::FuseProducersBase<FuseProducersPass> {
  using FuseProducersBase::FuseProducersBase;

  void Rewrite(mlir::func::FuncOp function) override {
    const FuseProducersOptions options{target, optimize};
    Order order(function);
    Refusals refusals;
    for (Operation* op = function.front().getTerminator()->getPrevNode(); op != nullptr;
         op = op->getPrevNode()) {
      if (!mlir::isa<GraphOp, KernelOp>(op) || mlir::isa<WeightOp, ReshapeOp, AppendOp>(op))
        continue;
      // After a fallback, the kernels that did compile stay as they are.
      if (auto done = mlir::dyn_cast<KernelOp>(op); done && kBuffersAttribute.Of(done)) continue;
      const llvm::StringRef stop = StopOf(op, refusals);
      refusals.erase(op);  // A later operation may get its address.
      KernelOp kernel = order.Outline(Group(op, order, options).Grow(refusals), AnchorOf(op));
      if (options.optimize && !kernel.getStop()) kernel.setStop(stop);
      op = kernel;
    }
  }
};

}  // namespace ingot
