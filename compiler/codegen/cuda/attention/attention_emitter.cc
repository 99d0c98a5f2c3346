// Attention's output and statistics. A block has a few of one batch's rows, and takes the keys that
// those see a tile at a time: scores, softmax and the second matmul.
//
// The softmax is online: each tile's weights are relative to the greatest score so far, and the
// sums are scaled when that grows.
//
// With few rows, as in decoding, the keys are divided into parts. Each leaves its sums and
// statistics in scratch memory, and a second round joins them in the same way.

#include "compiler/codegen/cuda/attention/attention_batch.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/libraries/attention_call.h"
#include "compiler/codegen/cuda/parts.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/team.h"
#include "formats/abi/cuda_abi.h"
#include "ops/reads.h"

namespace ingot::cuda {
namespace {

constexpr ElementType kType = ElementType::kF32;
// The vectors of values that a thread may hold while it works on the softmax.
constexpr int64_t kMostFetches = 16;

class AttentionEmitter : public Emitter {
 public:
  explicit AttentionEmitter(KernelOp kernel) : op_(*kernel.getOps<AttentionOp>().begin()) {
    for (AttentionOp op : kernel.getOps<AttentionOp>()) {
      (op.getGives() == AttentionResult::kOutput ? output_ : statistics_) = op;
    }
    const Dim batches = Product(op_.batch());
    rows_ = Product(op_.rows());
    keys_ = op_.key_count();
    const MatmulShape first = AcrossLines(op_.queries(), rows_, op_.keys(), keys_);
    const MatmulShape second = OverLines(rows_, op_.values(), keys_);
    const int64_t rows = Typical(batches * CeilDiv(rows_, 32)) >= 2 * kEnoughBlocks ? 32 : 16;
    const int64_t value_lanes = Tile::Of(second, rows, 32, 32).rhs.lanes;
    const int64_t width = PowerOfTwo(second.columns.range().max, 32, value_lanes >= 4 ? 128 : 64);
    // Few blocks finish soonest in one turn. Many do better to leave each other shared memory.
    const bool is_short = rows == 16 && keys_.range().max <= 128;
    // In decoding, a span is the least part of the keys that a block can take.
    const bool decodes_wide_heads =
        IsKnownAtMost(rows_, 16) && !IsKnownAtMost(second.columns * ByteSize(second.type), 128);
    span_ = PowerOfTwo(keys_.range().max, 32, is_short ? 128 : decodes_wide_heads ? 32 : 64);
    while (span_ > 32 && Tile::Of(second, rows, span_, width).rhs.turns() > kMostFetches)
      span_ /= 2;
    first_ = Tile::Deepest(first, rows, span_);
    second_ = Tile::Of(second, rows, span_, width);
    tiles_ = {batches, CeilDiv(rows_, rows), output_ ? Max(CeilDiv(second.columns, width), 1) : 1};

    team_.size = kBlockThreads / rows;
    lanes_ = LanesFor(kType, keys_);
    turns_ = span_ / lanes_ / team_.size;
    // The two matmuls and the result take turns in the first part of shared memory.
    saved_ = first_.Sums();
    saved_.lanes = lanes_;
    saved_.offset = std::max({first_.end(), second_.rhs.end(), second_.Sums().end()});
    factors_ = {.type = kType, .rows = 2, .columns = rows, .offset = saved_.end()};
    parts_ = PartsFor(kernel, Product(tiles_), 1, CeilDiv(keys_, span_));
    call_ = AttentionCall::For(kernel);
  }

  Launch launch() const override {
    Launch launch{parts_ * Product(tiles_), kBlockThreads, factors_.end()};
    if (parts_ == 1) return launch;
    launch.rounds = Min(parts_, 2);
    launch.scratch_bytes = IsAtLeast(parts_, 2) * parts_ * tiles_[0] * rows_ *
                           (second_.shape.columns + 2) * ByteSize(kType);
    launch.hoisted = {parts_};
    return launch;
  }

  std::optional<LibraryCall> library_call() const override {
    return call_ ? std::optional(call_->call()) : std::nullopt;
  }

  void Emit(Code& code) override {
    if (call_ && call_->call().prepares)
      code.InRound(kPreparingRound, [&] { call_->Prepare(code); });
    Dim parts = parts_ == 1 ? 1 : code.Hoisted(parts_);
    place_ = code.PlaceOfBlock(Join({Shape{parts}, tiles_}));
    const Dim part = place_.front();
    place_.erase(place_.begin());
    const AttentionBatch batch(code, op_, place_[0]);
    row_ = code.Let(FloorDiv(code.thread(), team_.size), first_.rows());
    code.Line("f32 most = -Infinity(), shift = 0, total = 0;");
    if (parts != 1) {
      code.Line("if (round != 0 && {} > 0) return;", code.Of(part));
      code.InRound(1, [&] { JoinParts(code, batch); });
      parts = 1 + code.Bind(std::format("round == 0 ? {} : 0", code.Of(parts - 1)), parts);
    }
    if (call_ && call_->call().finishes) {
      code.If(std::format("round == {}", kFinishingRound),
              [&] { ReturnUnlessInDoubt(code, batch); });
    }

    range_ = batch.Hull(top() + row_, 1);
    hull_ = batch.Hull(top(), first_.rows());
    const auto [first, end] = hull_;
    const Dim all_spans = CeilDiv(keys_, span_);
    const Dim spans = code.Let(Max(CeilDiv(end, span_) - FloorDiv(first, span_), 0), all_spans + 1);
    const auto bound = [&](const Dim& number) {
      return code.Let(FloorDiv(first, span_) + FloorDiv(number * spans, parts), all_spans + 1);
    };
    const std::string sums = second_.Declare(code);
    code.Loop(bound(part), bound(part + 1), 1, 1,
              [&](const Dim& span) { EmitSpan(code, batch, code.Let(span, all_spans), sums); });
    if (parts != 1) code.If(code.Of(parts) + " > 1", [&] { StorePart(code, part, sums); });
    FinishStatistics(code, batch);
    if (output_) FinishOutput(code, batch, sums);
  }

 private:
  Dim top() const { return place_[1] * first_.rows(); }
  Frame result_frame() const { return {rows_, second_.shape.columns, place_[1], place_[2]}; }

  // For the one thread that speaks for the team's row, in the first block across.
  void IfFirstOfRow(Code& code, Code::BodyAt body) {
    code.IfBelow(team_.Member(code) + place_[2], 1,
                 [&](const Dim&) { code.IfBelow(top() + row_, rows_, body); });
  }

  void FinishStatistics(Code& code, const AttentionBatch& batch) {
    if (!statistics_) return;
    IfFirstOfRow(code, [&](const Dim& row) {
      Elements(code, 1).Finish(statistics_, batch.IndexOf(statistics_, row, Index{0}), {"most"});
      Elements(code, 1).Finish(statistics_, batch.IndexOf(statistics_, row, Index{1}), {"total"});
    });
  }

  // A log-sum-exp is as good as a greatest score whose sum is 1.
  void ReturnUnlessInDoubt(Code& code, const AttentionBatch& batch) {
    const Val doubt = code.Declare(ElementType::kBool, 1);
    code.IfBelow(top() + row_, rows_, [&](const Dim& row) {
      code.Assign(doubt, call_->IsInDoubt(code, place_[0], row));
    });
    if (call_->has_padding()) {
      // cuDNN does not promise to leave the values past a length out of its last tile.
      const Panel sums = second_.Sums();
      sums.Drain(code, result_frame(), [&](Elements&, const Dim& row, const Dim& column, auto) {
        const Val output = call_->Output(code, place_[0], row, column, sums.lanes);
        code.EachLane(sums.lanes,
                      [&] { code.Line("{0} |= {1} != {1};", doubt.name, output.Wide()); });
      });
    }
    code.If("!" + Team{kBlockThreads}.Reduce(code, Fn::kMax, doubt).name, [&] {
      if (statistics_) {
        IfFirstOfRow(code, [&](const Dim& row) {
          code.Line("most = {}, total = 1;", call_->LogSumExp(code, place_[0], row).name);
        });
      }
      FinishStatistics(code, batch);
      code.Line("return;");
    });
  }

  // Scratch memory holds the sums [parts, batches, rows, columns], and then the statistics.
  Dim OffsetOfSums(const Dim& part, const Dim& row, const Dim& column) const {
    return ((part * tiles_[0] + place_[0]) * rows_ + row) * second_.shape.columns + column -
           Code::Lane(second_.Sums().lanes);
  }
  Dim OffsetOfStatistics(Code& code, const Dim& part, const Dim& row) const {
    return code.Hoisted(parts_) * tiles_[0] * rows_ * second_.shape.columns +
           2 * ((part * tiles_[0] + place_[0]) * rows_ + row);
  }
  std::string StoredStatistic(Code& code, const Dim& part, const Dim& row, int64_t which) const {
    return code.Load(Code::Scratch(kType), OffsetOfStatistics(code, part, row) + which, kType, 1)
        .name;
  }

  void StorePart(Code& code, const Dim& part, const std::string& sums) {
    IfFirstOfRow(code, [&](const Dim& row) {
      code.Store(Code::Scratch(kType), OffsetOfStatistics(code, part, row), {"most"});
      code.Store(Code::Scratch(kType), OffsetOfStatistics(code, part, row) + 1, {"total"});
    });
    if (output_) {
      code.Line("Barrier();");
      code.Line("{}.Save({});", sums, second_.Sums().pointer());
      code.Line("Barrier();");
      second_.Sums().Drain(
          code, result_frame(), [&](Elements&, const Dim& row, const Dim& column, auto load) {
            code.Store(Code::Scratch(kType), OffsetOfSums(part, row, column), load());
          });
    }
    code.Line("return;");
  }

  void JoinParts(Code& code, const AttentionBatch& batch) {
    const Dim parts = code.Hoisted(parts_);
    const Dim own_row = code.Let(Min(top() + row_, rows_ - 1), rows_);
    code.Loop(team_.Member(code), parts, team_.size, 1, [&](const Dim& part) {
      code.Line("most = Max(most, {});", StoredStatistic(code, part, own_row, 0));
    });
    code.Line("most = {};", team_.Reduce(code, Fn::kMax, {"most"}).name);
    code.Line("shift = most == -Infinity() ? 0 : most;");
    code.Loop(team_.Member(code), parts, team_.size, 1, [&](const Dim& part) {
      const std::string greatest = StoredStatistic(code, part, own_row, 0);
      code.Line("total += {} * Exp({} - shift);", StoredStatistic(code, part, own_row, 1),
                greatest);
    });
    code.Line("total = {};", team_.Reduce(code, Fn::kAdd, {"total"}).name);
    FinishStatistics(code, batch);
    if (!output_) return;
    ShareFactor(code, FinalFactor(code));
    ShareFactor(code, "shift", 1);
    code.Line("Barrier();");
    const Panel result = second_.Sums();
    result.Drain(
        code, result_frame(), [&](Elements& elements, const Dim& row, const Dim& column, auto) {
          const auto shared = [&](int64_t which) {
            return code.Load(factors_.pointer(), which * factors_.pitch() + row - top(), kType, 1)
                .name;
          };
          const std::string shift = shared(1);
          const Val sums = code.Declare(kType, result.lanes);
          code.Loop(0, parts, 1, 4, [&](const Dim& part) {
            const Val weight = code.Define(
                kType, 1, std::format("Exp({} - {})", StoredStatistic(code, part, row, 0), shift));
            const Val stored = code.Load(Code::Scratch(kType), OffsetOfSums(part, row, column),
                                         kType, result.lanes);
            code.Assign(sums, std::format("MultiplyAdd({}, {}, {})", Guarded(weight.name),
                                          stored.Lane(), sums.Lane()));
          });
          code.Assign(sums, std::format("{} * {}", sums.Lane(), shared(0)));
          elements.Finish(output_, batch.IndexOf(output_, row, Index{column}), sums);
        });
  }

  // One tile of keys.
  void EmitSpan(Code& code, const AttentionBatch& batch, const Dim& span, const std::string& sums) {
    const std::string products = first_.Multiply(code, place_[1], span, batch.Reader(op_.queries()),
                                                 batch.Reader(op_.keys(), /*transposed=*/true));
    code.Line("{}.Save({});", products, saved_.pointer());
    // The unused end of a cache may hold NaN, which a weight of zero would not hide.
    const auto read_value = [&](Elements& elements, const Dim& key, const Dim& column) {
      const Shape guards =
          op_.getRanged() ? Shape{key - hull_.first, hull_.second - 1 - key} : Shape();
      return elements.ComputeIf(guards, op_.values(),
                                batch.IndexOf(op_.values(), key, Index{column}),
                                Zero(ElementOf(op_.values())));
    };
    const std::string values = output_ ? second_.FetchRhs(code, span, place_[2], read_value) : "";
    code.Line("Barrier();");

    code.Line("{} row[{}];", TypeName(kType, lanes_), turns_);
    ForEachTurn(code, [&](const Val& row, const Dim& vector) {
      code.Assign(row, "-Infinity()");
      IfInside(code, span, vector, [&](Elements& elements, const Dim& query, const Dim& key) {
        const Val product =
            code.Load(saved_.pointer(), row_ * saved_.pitch() + vector * lanes_, kType, lanes_);
        const std::string score = batch.Compute(elements, op_.score(), query, key, &product);
        code.Assign(row, std::format("{} ? {} : -Infinity()", batch.Sees(range_, key), score));
      });
    });
    RaiseMaximum(code);
    ForEachTurn(code, [&](const Val& row, const Dim&) {
      code.Assign(row, std::format("Exp({} - shift)", row.Lane()));
    });
    code.Line("total += {};", Total(code, Fn::kAdd));
    if (!output_) return;

    ShareWeights(code, batch, span);
    second_.rhs.Land(code, values);
    code.Line("Barrier();");
    code.Line("{}.ScaleRows({});", sums, factors_.pointer());
    second_.Add(code, sums);
  }

  // While all scores so far are masked, they are shifted by nothing, and so weigh nothing.
  void RaiseMaximum(Code& code) {
    code.Line("const f32 raised = Max(most, {});", Total(code, Fn::kMax));
    code.Line("shift = raised == -Infinity() ? 0 : raised;");
    code.Line("const f32 factor = Exp(most - shift);");
    code.Line("most = raised;");
    code.Line("total *= factor;");
    ShareFactor(code, Guarded("factor"));
  }

  // Under the guard, a row that has a NaN ends with the factor zero, so its sums must stay finite.
  std::string Guarded(const std::string& number) {
    return op_.getGuard() == RowGuard::kNan ? std::format("({0} == {0} ? {0} : 0)", number)
                                            : number;
  }

  void ShareFactor(Code& code, const std::string& factor, int64_t which = 0) {
    code.IfBelow(team_.Member(code), 1, [&](const Dim&) {
      code.Store(factors_.pointer(), which * factors_.pitch() + row_,
                 code.Define(kType, 1, factor));
    });
  }

  // Fills the left-hand panel of the second matmul.
  void ShareWeights(Code& code, const AttentionBatch& batch, const Dim& span) {
    const Panel& panel = second_.lhs;
    ForEachTurn(code, [&](const Val& row, const Dim& vector) {
      const Val weights = code.Declare(panel.type, lanes_);
      IfInside(code, span, vector, [&](Elements& elements, const Dim& query, const Dim& key) {
        const std::string factor = batch.Compute(elements, op_.factor(), query, key);
        code.Assign(weights,
                    Narrowed(panel.type, std::format("{} * {}", Guarded(row.Lane()), factor)));
      });
      code.Store(panel.pointer(), row_ * panel.pitch() + vector * lanes_, weights);
    });
  }

  std::string FinalFactor(Code& code) {
    const RowGuard guard = output_.getGuard();
    const std::string is_kept = guard == RowGuard::kNan     ? "total > 0"
                                : guard == RowGuard::kEmpty ? "total != 0"
                                                            : code.Of(keys_) + " > 0";
    return is_kept + " ? 1 / total : 0";
  }

  void FinishOutput(Code& code, const AttentionBatch& batch, const std::string& sums) {
    code.Line("Barrier();");
    ShareFactor(code, FinalFactor(code));
    code.Line("Barrier();");
    code.Line("{}.ScaleRows({});", sums, factors_.pointer());
    const Panel result = second_.Sums();
    code.Line("{}.Save({});", sums, result.pointer());
    code.Line("Barrier();");
    result.Drain(code, result_frame(),
                 [&](Elements& elements, const Dim& row, const Dim& column, auto load) {
                   elements.Finish(output_, batch.IndexOf(output_, row, Index{column}), load());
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
    saved_.IfInside(code, {rows_, keys_, place_[1], span}, {row_, vector}, body);
  }

  std::string Total(Code& code, Fn fn) {
    const Val total = StartTotal(code, fn, kType);
    ForEachTurn(code,
                [&](const Val& row, const Dim&) { Accumulate(code, fn, total, row, lanes_); });
    return team_.Reduce(code, fn, total).name;
  }

  AttentionOp op_;      // The first, for what they share.
  AttentionOp output_;  // Either of these may be null.
  AttentionOp statistics_;
  Dim rows_;
  Dim keys_;
  int64_t span_ = 0;  // The keys in a tile.
  Tile first_;
  Tile second_;
  Shape tiles_;    // [batches, down, across]
  Panel saved_;    // The products.
  Panel factors_;  // For each row of the sums: a factor, and in the second round a shift.
  Dim parts_;
  std::optional<AttentionCall> call_;

  // A team has a row of the scores, and each member `turns_` vectors of that.
  Team team_;
  int64_t lanes_ = 1;
  int64_t turns_ = 1;

  Index place_;
  Dim row_;
  std::pair<Dim, Dim> range_;  // Of that row.
  std::pair<Dim, Dim> hull_;   // The keys that any row of the block sees.
};

}  // namespace

std::unique_ptr<Emitter> MakeAttentionEmitter(KernelOp kernel) {
  return std::make_unique<AttentionEmitter>(kernel);
}

}  // namespace ingot::cuda
