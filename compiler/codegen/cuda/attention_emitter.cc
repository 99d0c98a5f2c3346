// Attention. A block has a few of one head's queries, and takes the keys a tile at a time: scores,
// softmax and the second matmul. The matrix of scores never exists whole.
//
// The softmax is online: each tile's weights are relative to the greatest score so far, and the
// sums are scaled when that grows. Work between the softmax and the second matmul, except for a
// guard against NaN, needs the true weights. Then a first pass over the keys finds each row's
// maximum and sum, unless one tile holds them all.

#include "compiler/codegen/access.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/team.h"
#include "compiler/codegen/cuda/tile.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cuda {
namespace {

using mlir::Value;

constexpr ElementType kType = ElementType::kF32;
// The vectors of values that a thread may hold while it works on the softmax.
constexpr int64_t kMostFetches = 16;

// What `tensor` is but for its shape and its rounding.
Value SkipReshapesAndCasts(Value tensor) {
  while (IsFloat(ElementOf(tensor)) &&
         (tensor.getDefiningOp<ReshapeOp>() || DefiningMap(tensor, Fn::kCast))) {
    tensor = tensor.getDefiningOp()->getOperand(0);
  }
  return tensor;
}

// Whether `tensor` is `weights` with zero for NaN, which is how exporters treat a masked row.
bool GuardsAgainstNan(Value tensor, Value weights) {
  MapOp select = DefiningMap(tensor, Fn::kSelect);
  MapOp is_nan = select ? DefiningMap(select.getOperand(0), Fn::kNot) : MapOp();
  MapOp is_number = is_nan ? DefiningMap(is_nan.getOperand(0), Fn::kEqual) : MapOp();
  if (!is_number) return false;
  const std::optional<HostTensor> fill = SplatOf(select.getOperand(1));
  return fill && fill->Get<double>(0) == 0 &&
         SkipReshapesAndCasts(select.getOperand(2)) == weights &&
         is_number.getOperand(0) == is_number.getOperand(1) &&
         SkipReshapesAndCasts(is_number.getOperand(0)) == weights;
}

MatmulShape ShapeOfMatmul(DotOp dot) {
  const Dims lhs = Dims(ShapeOf(dot.getLhs())).last(2);
  return {ElementOf(dot), lhs[0], lhs[1], ShapeOf(dot).back(), LiesAlongDepth(dot.getRhs()),
          lhs[1]};
}

class AttentionEmitter : public Emitter {
 public:
  explicit AttentionEmitter(KernelOp kernel) {
    const std::vector<mlir::Operation*> anchors = AnchorsOf(kernel);
    scores_ = mlir::cast<DotOp>(anchors[0]);
    softmax_ = mlir::cast<SoftmaxOp>(anchors[1]);
    mix_ = mlir::cast<DotOp>(anchors[2]);
    const MatmulShape first = ShapeOfMatmul(scores_);
    const MatmulShape second = ShapeOfMatmul(mix_);
    const Dim heads = Product(Dims(ShapeOf(scores_)).first(RankOf(scores_) - 2));
    queries_ = first.rows;
    keys_ = first.columns;

    const int64_t rows = Typical(heads * CeilDiv(queries_, 32)) >= 2 * kEnoughBlocks ? 32 : 16;
    const int64_t value_lanes = Tile::Of(second, rows, 32, 32).rhs.lanes;
    const int64_t width = PowerOfTwo(second.columns.range().max, 32, value_lanes >= 4 ? 128 : 64);
    // Few blocks finish soonest in one turn. Many do better to leave each other shared memory.
    const bool is_short = rows == 16 && keys_.range().max <= 128;
    int64_t span = PowerOfTwo(keys_.range().max, 32, is_short ? 128 : 64);
    while (span > 32 && Tile::Of(second, rows, span, width).rhs.turns() > kMostFetches) span /= 2;
    first_ = Tile::Deepest(first, rows, span);
    second_ = Tile::Of(second, rows, span, width);
    tiles_ = {heads, CeilDiv(queries_, rows), CeilDiv(second.columns, width)};
    spans_ = CeilDiv(keys_, span);
    const Value weights = SkipReshapesAndCasts(mix_.getLhs());
    is_guarded_ = GuardsAgainstNan(weights, softmax_);
    is_online_ = spans_.range().max > 1 && (weights == softmax_ || is_guarded_);
    team_.size = kBlockThreads / rows;
    lanes_ = LanesFor(kType, keys_);
    turns_ = span / lanes_ / team_.size;

    // The two matmuls and the result take turns in the first part of shared memory.
    saved_ = first_.Sums();
    saved_.lanes = lanes_;
    saved_.offset = std::max({first_.rhs.end(), second_.rhs.end(), second_.Sums().end()});
    factors_ = {.type = kType, .rows = 1, .columns = rows, .offset = saved_.end()};
  }

  Launch launch() const override { return {Product(tiles_), kBlockThreads, factors_.end()}; }

  void Emit(Code& code) override {
    for (const auto [position, count] : llvm::zip(Delinearize(code.block(), tiles_), tiles_)) {
      place_.push_back(code.Let(position, count));
    }
    row_ = code.Let(FloorDiv(code.thread(), team_.size), first_.rows());
    code.Line("f32 most = -Infinity(), shift = 0, total = 0;");
    const std::string sums = second_.Declare(code);
    if (is_online_ || spans_.range().max <= 1) {
      code.Loop(0, spans_, 1, 1,
                [&](const Dim& span) { EmitSpan(code, span, sums, "true", "true"); });
    } else {
      code.Line("const bool twice = {} > 1;", code.Of(spans_));
      code.Line("#pragma unroll 1");
      code.Scope("for (int pass = twice ? 0 : 1; pass < 2; ++pass)", [&] {
        code.Loop(0, spans_, 1, 1, [&](const Dim& span) {
          EmitSpan(code, span, sums, "pass == 0 || !twice", "pass == 1");
        });
      });
    }
    code.Line("Barrier();");
    if (is_online_) {
      // The total of a masked row is zero, and its weights NaN. With no keys there are no weights.
      const std::string divides = is_guarded_ ? "total" : code.Of(keys_);
      ShareFactor(code, divides + " > 0 ? 1 / total : 0");
      code.Line("Barrier();");
      code.Line("{}.ScaleRows({});", sums, factors_.pointer());
    }
    const Panel result = second_.Sums();
    code.Line("{}.Save({});", sums, result.pointer());
    code.Line("Barrier();");
    result.Drain(code, {queries_, second_.shape.columns, place_[1], place_[2]},
                 [&](Elements& elements, const Dim& row, const Dim& column, const Val& vector) {
                   elements.Finish(mix_, InHead(mix_, place_[0], row, column), vector);
                 });
  }

 private:
  // One tile of keys. The two conditions are the same in all threads.
  void EmitSpan(Code& code, const Dim& span, const std::string& sums, std::string_view measures,
                std::string_view mixes) {
    const std::string scores =
        first_.Multiply(code, place_[1], span, Reader(scores_.getLhs()), Reader(scores_.getRhs()));
    code.Line("{}.Save({});", scores, saved_.pointer());
    const std::string values = second_.rhs.DeclareRegisters(code);
    code.If(mixes, [&] { second_.FetchRhs(code, values, span, place_[2], Reader(mix_.getRhs())); });
    code.Line("Barrier();");

    code.Line("{} row[{}];", TypeName(kType, lanes_), turns_);
    ForEachTurn(code, [&](const Val& row, const Dim& vector) {
      code.Assign(row, "-Infinity()");
      IfInside(code, span, vector, [&](Elements& elements, const Dim& query, const Dim& key) {
        const Val score =
            code.Load(saved_.pointer(), row_ * saved_.pitch() + vector * lanes_, kType, lanes_);
        const Index index = InHead(scores_, place_[0], query, key);
        code.Assign(row, elements.Follow(scores_, index, score, softmax_.getInput()).Wide());
      });
    });
    code.If(measures, [&] { RaiseMaximum(code); });
    ForEachTurn(code, [&](const Val& row, const Dim&) {
      code.Assign(row, std::format("Exp({} - shift)", row.Lane()));
    });
    code.If(measures, [&] { code.Line("total += {};", Total(code, Fn::kAdd)); });

    code.If(mixes, [&] {
      ShareWeights(code, span);
      second_.rhs.Stash(code, values);
      code.Line("Barrier();");
      if (is_online_) code.Line("{}.ScaleRows({});", sums, factors_.pointer());
      second_.Add(code, sums);
    });
  }

  // While all scores so far are masked, they are shifted by nothing, and so weigh nothing.
  void RaiseMaximum(Code& code) {
    code.Line("const f32 raised = Max(most, {});", Total(code, Fn::kMax));
    code.Line("shift = raised == -Infinity() ? 0 : raised;");
    code.Line("const f32 factor = Exp(most - shift);");
    code.Line("most = raised;");
    code.Line("total *= factor;");
    if (is_online_) ShareFactor(code, Guarded("factor"));
  }

  // A row that has a NaN ends with the factor zero, so its sums need only stay finite until then.
  std::string Guarded(const std::string& number) const {
    return is_guarded_ ? std::format("{0} == {0} ? {0} : 0", number) : number;
  }

  void ShareFactor(Code& code, const std::string& factor) {
    code.IfBelow(team_.Member(code), 1, [&](const Dim&) {
      code.Store(factors_.pointer(), row_, code.Define(kType, 1, factor));
    });
  }

  // Fills the left-hand panel of the second matmul.
  void ShareWeights(Code& code, const Dim& span) {
    const Panel& panel = second_.lhs;
    if (!is_online_) code.Line("const f32 scale = 1 / total;");
    ForEachTurn(code, [&](const Val& row, const Dim& vector) {
      const Val weights = code.Declare(panel.type, lanes_);
      IfInside(code, span, vector, [&](Elements& elements, const Dim& query, const Dim& key) {
        if (is_online_) return code.Assign(weights, Narrowed(panel.type, Guarded(row.Lane())));
        code.Assign(row, row.Lane() + " * scale");
        const Index index = InHead(softmax_, place_[0], query, key);
        code.Assign(weights, elements.Follow(softmax_, index, row, mix_.getLhs()).Lane());
      });
      code.Store(panel.pointer(), row_ * panel.pitch() + vector * lanes_, weights);
    });
  }

  // Visits the thread's vectors of its team's row of the tile.
  void ForEachTurn(Code& code, llvm::function_ref<void(const Val& row, const Dim& vector)> body) {
    code.Unrolled(turns_, [&](const Dim& turn) {
      body({std::format("row[{}]", code.Of(turn)), kType, lanes_},
           turn * team_.size + team_.Member(code));
    });
  }

  void IfInside(Code& code, const Dim& span, const Dim& vector, ElementVisitor body) {
    saved_.IfInside(code, {queries_, keys_, place_[1], span}, {row_, vector}, body);
  }

  std::string Total(Code& code, Fn fn) {
    const Val total = StartTotal(code, fn, kType);
    ForEachTurn(code,
                [&](const Val& row, const Dim&) { Accumulate(code, fn, total, row, lanes_); });
    return team_.Reduce(code, fn, total).name;
  }

  MatrixReader Reader(Value tensor) const {
    return [=, this](Elements& elements, const Dim& row, const Dim& column) {
      return elements.Compute(tensor, InHead(tensor, place_[0], row, column));
    };
  }

  DotOp scores_;
  SoftmaxOp softmax_;
  DotOp mix_;
  Dim queries_;
  Dim keys_;
  Tile first_;
  Tile second_;
  Shape tiles_;  // [heads, down, across]
  Dim spans_;    // Tiles of keys.
  bool is_guarded_ = false;
  bool is_online_ = false;
  Panel saved_;    // The scores.
  Panel factors_;  // For each row of the sums.
  // A team has a row of the scores, and each member `turns_` vectors of that.
  Team team_;
  int64_t lanes_ = 1;
  int64_t turns_ = 1;

  Index place_;
  Dim row_;
};

}  // namespace

std::unique_ptr<Emitter> MakeAttentionEmitter(KernelOp kernel) {
  return std::make_unique<AttentionEmitter>(kernel);
}

}  // namespace ingot::cuda
