// Shortens the way from integers to the next layer's bytes. passes.td has an example.

#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using enum ElementType;

bool IsByte(Value value) { return ElementOf(value) == kU8 || ElementOf(value) == kI8; }

std::optional<double> ConstantOf(Value value) {
  const std::optional<HostTensor> splat = SplatOf(value);
  return splat && std::isfinite(splat->Get<double>(0)) ? std::optional(splat->Get<double>(0))
                                                       : std::nullopt;
}

// The u8 that is 128 greater, if `bytes` is an i8 made from that.
Value Unflipped(Value bytes) {
  MapOp bitcast = ElementOf(bytes) == kI8 ? DefiningMap(bytes, Fn::kBitcast) : MapOp();
  MapOp flip = bitcast ? DefiningMap(bitcast.getOperand(0), Fn::kXor) : MapOp();
  return flip && ConstantOf(flip.getOperand(1)) == 128 ? flip.getOperand(0) : Value();
}

// The maximum of dequantized bytes is that of the bytes, dequantized.
Value PoolBytes(PoolOp pool, GraphBuilder& graph) {
  const auto sees_image = [](const WindowAxis& axis) {
    return axis.dilation == 1 && std::max(axis.low, axis.high) < axis.size;
  };
  MapOp scaled = DefiningMap(pool.getInput(), Fn::kMul);
  const std::optional<double> scale = scaled ? ConstantOf(scaled.getOperand(1)) : std::nullopt;
  if (pool.getFn() != Fn::kMax || !scale || *scale <= 0 || !llvm::all_of(pool.window(), sees_image))
    return {};
  MapOp centered = DefiningMap(scaled.getOperand(0), Fn::kSub);
  const std::optional<double> zero = centered ? ConstantOf(centered.getOperand(1)) : 0;
  MapOp cast = DefiningMap((centered ? centered : scaled).getOperand(0), Fn::kCast);
  if (!zero || !cast || !IsByte(cast.getOperand(0))) return {};
  const Value greater = Unflipped(cast.getOperand(0));
  const Term pooled(graph,
                    graph.Pool(Fn::kMax, greater ? greater : cast.getOperand(0), pool.window()));
  return (pooled.As(ElementOf(pool)) - (*zero + (greater ? 128 : 0))) * *scale;
}

// A sum of whole numbers times constants, and a constant.
struct Sum {
  llvm::SmallVector<Value> terms;
  Term offset;
};

class Folder {
 public:
  Value operator()(Operation* op, GraphBuilder& graph) {
    if (auto pool = mlir::dyn_cast<PoolOp>(op)) return PoolBytes(pool, graph);
    auto map = mlir::dyn_cast<MapOp>(op);
    if (!map || !IsByte(map) || constants_.Contains(map)) return {};
    if (map.getFn() == Fn::kCast) return FoldQuantization(map, graph);
    // What flips the sign of a byte for a matmul undoes a flip that this pass has made.
    MapOp bitcast = map.getFn() == Fn::kXor && ConstantOf(map.getOperand(1)) == 128
                        ? DefiningMap(map.getOperand(0), Fn::kBitcast)
                        : MapOp();
    return bitcast ? Unflipped(bitcast.getOperand(0)) : Value();
  }

 private:
  bool IsConstant(Value value) { return constants_.Contains(Unbroadcast(value)); }

  // Of round(real / scale) + zero, cast to bytes. Those are made unsigned, as matmuls want them.
  Value FoldQuantization(MapOp cast, GraphBuilder& graph) {
    MapOp shifted = DefiningMap(cast.getOperand(0), Fn::kAdd);
    const std::optional<double> zero = shifted ? ConstantOf(shifted.getOperand(1)) : std::nullopt;
    MapOp rounded = zero ? DefiningMap(shifted.getOperand(0), Fn::kRound) : MapOp();
    if (!rounded || ElementOf(rounded) != kF32 || *zero != std::floor(*zero)) return {};
    const bool is_signed = ElementOf(cast) == kI8;
    const double shift = *zero + (is_signed ? 128 : 0);
    // Halves round to even, so only an even shift may go before the rounding.
    const double odd = std::fmod(shift, 2);
    const Value steps = Scaled(rounded.getOperand(0), 1, shift - odd, graph);
    if (!steps) return {};
    Term whole = Term(graph, steps).Apply(Fn::kRound);
    if (odd != 0) whole = whole + odd;
    const Term bytes = whole.As(kU8);

    return is_signed ? graph.Bitcast(bytes.Apply(Fn::kXor, 128.0), kI8) : Value(bytes);
  }

  // real * factor + shift, with the two folded into the constants. Null unless `real` comes from
  // integers alone. The factor is positive.
  Value Scaled(Value real, double factor, double shift, GraphBuilder& graph) {
    auto map = real.getDefiningOp<MapOp>();
    const std::optional<double> last = map ? ConstantOf(map.getInputs().back()) : std::nullopt;
    if (last && map.getFn() == Fn::kDiv && *last >= 0x1p-60 && *last <= 0x1p60) {
      return Scaled(map.getOperand(0), factor / *last, shift, graph);
    }
    if (last && (map.getFn() == Fn::kMax || map.getFn() == Fn::kMin)) {
      const Value inner = Scaled(map.getOperand(0), factor, shift, graph);
      return inner ? Term(graph, inner).Apply(map.getFn(), *last * factor + shift) : Value();
    }
    Sum sum{.offset = {graph, graph.Scalar(kF32, shift)}};
    if (!Collect(real, {graph, graph.Scalar(kF32, factor)}, sum, graph) || sum.terms.empty())
      return {};
    // In this order each term is one multiply-add.
    Term total = sum.offset;
    for (const Value term : sum.terms) total = Term(graph, term) + total;
    return total;
  }

  // Adds `real` times the constant `factor` to `sum`.
  bool Collect(Value real, Term factor, Sum& sum, GraphBuilder& graph) {
    if (IsConstant(real)) {
      sum.offset = sum.offset + factor * real;
      return true;
    }
    auto map = real.getDefiningOp<MapOp>();
    if (map && (map.getFn() == Fn::kAdd || map.getFn() == Fn::kSub)) {
      return Collect(map.getOperand(0), factor, sum, graph) &&
             Collect(map.getOperand(1), map.getFn() == Fn::kAdd ? factor : -factor, sum, graph);
    }
    if (map && map.getFn() == Fn::kMul && IsConstant(map.getOperand(1))) {
      return Collect(map.getOperand(0), factor * map.getOperand(1), sum, graph);
    }
    // A depthwise convolution sums whole numbers in floats.
    if (auto conv = real.getDefiningOp<ConvOp>(); conv && conv.IsDepthwise()) {
      sum.terms.push_back(Term(graph, real) * factor);
      return true;
    }
    if (!map || map.getFn() != Fn::kCast || IsFloat(ElementOf(map.getOperand(0)))) return false;
    Value integers = map.getOperand(0);
    if (const Value greater = Unflipped(integers)) {
      integers = greater;
      sum.offset = sum.offset - factor * 128.0;
    }
    sum.terms.push_back(Term(graph, integers).As(kF32) * factor);
    return true;
  }

  Constants constants_;
};

}  // namespace

#define GEN_PASS_DEF_FOLDREQUANTIZATION
#include "compiler/passes/passes.h.inc"

struct FoldRequantizationPass : impl::FoldRequantizationBase<FoldRequantizationPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    Folder folder;
    RewriteInOrder(function, folder);
    RemoveUnused(function);
    MergeEqual(function);
  }
};

}  // namespace ingot
