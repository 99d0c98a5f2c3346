// Softmax, normalisation and scans. A team of threads has one row, and keeps it in registers if it
// fits. A longer one is computed again for each pass, with the same bits. A few long rows are
// divided into parts.

#include <functional>

#include "compiler/codegen/access.h"
#include "compiler/codegen/cuda/elements.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/parts.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/team.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cuda {
namespace {

// For each thread.
constexpr int64_t kMostKeptBytes = 128;
constexpr int64_t kMostKeptVectors = 8;

class RowEmitter : public Emitter {
 public:
  explicit RowEmitter(KernelOp kernel)
      : anchor_(AnchorsOf(kernel).front()),
        input_(anchor_->getOperand(0)),
        type_(ComputeType(ElementOf(input_))),
        rows_(Dims(ShapeOf(input_)).first(RankOf(input_) - 1)),
        length_(ShapeOf(input_).back()),
        lanes_(LanesFor(ElementOf(input_), length_)),
        vectors_(FloorDiv(length_, lanes_)),
        team_(Team::ForRows(Product(rows_), vectors_)),
        turns_(CeilDiv(vectors_, team_.size).range().max),
        keeps_(turns_ <= std::min(kMostKeptVectors, kMostKeptBytes / (lanes_ * ByteSize(type_)))),
        // A row in registers is read once, and a divided one in every round.
        parts_(kernel, team_, {Product(rows_), vectors_, CountTotals(), type_},
               (keeps_ ? 4 : 1) * kLeastDividedBytes) {}

  Launch launch() const override { return parts_.launch(); }

  void Emit(Code& code) override {
    parts_.Start(code);
    outer_ = Delinearize(parts_.piece(), rows_);
    if (auto scan = mlir::dyn_cast<ScanOp>(anchor_)) return EmitScan(code, scan.getFn());
    if (keeps_) Keep(code);
    if (auto normalize = mlir::dyn_cast<NormalizeOp>(anchor_)) {
      EmitNormalize(code, normalize);
    } else {
      EmitSoftmax(code, mlir::cast<SoftmaxOp>(anchor_).getLog());
    }
    ForEachVector(code, [&](const Dim& vector, const Val& row) { Finish(code, vector, row); });
  }

 private:
  // Makes an expression of an element.
  using Formula = std::function<std::string(const std::string&)>;

  int64_t CountTotals() const {
    if (auto softmax = mlir::dyn_cast<SoftmaxOp>(anchor_)) return softmax.getLog() ? 3 : 2;
    auto normalize = mlir::dyn_cast<NormalizeOp>(anchor_);
    return normalize && normalize.getCentered() ? 2 : 1;
  }

  void EmitSoftmax(Code& code, bool log) {
    const auto power = [](const std::string& x) { return std::format("Exp({})", x); };
    Transform(code, "-", Total(code, Fn::kMax));
    if (log) return Transform(code, "-", LogOfPowers(code));
    Transform(code, power);
    Transform(code, "*", "1 / " + Total(code, Fn::kAdd));
  }

  // Of a row whose maximum is 0. A small sum would be lost beside that element's 1.
  std::string LogOfPowers(Code& code) {
    const std::string lesser = Total(code, Fn::kAdd, [](const std::string& x) {
      return std::format("({0} == 0 ? 0 : Exp({0}))", x);
    });
    const std::string maxima = Total(code, Fn::kAdd, [&](const std::string& x) {
      return std::format("{}({} == 0)", Name(type_), x);
    });
    return std::format("Log1p({} + ({} - 1))", lesser, maxima);
  }

  void EmitNormalize(Code& code, NormalizeOp op) {
    const std::string count = std::format("{}({})", Name(type_), code.Of(length_));
    if (op.getCentered()) {
      Transform(code, "-", std::format("{} / {}", Total(code, Fn::kAdd), count));
    }
    const std::string squares =
        Total(code, Fn::kAdd, [](const std::string& x) { return std::format("{0} * {0}", x); });
    HostTensor epsilon(type_, {});
    epsilon.Set(0, op.getEpsilon().convertToDouble());
    Transform(code, "*", std::format("1 / Sqrt({} / {} + {})", squares, count, Literal(epsilon)));
  }

  // The team takes a stretch of the row at a time, and carries its total on to the next.
  void EmitScan(Code& code, Fn fn) {
    const std::string combine = FunctionName(fn);
    const Val carry = StartTotal(code, fn, team_.RunningType(fn, type_, vectors_));
    const auto add_own = [&](const Val& total) { AddTerms(code, fn, total, std::identity()); };
    if (const std::optional<Val> before = parts_.TotalBefore(code, fn, add_own)) {
      code.Assign(carry, ConvertedTo(carry.type, *before).name);
    }
    code.Loop(0, CeilDiv(parts_.span(), team_.size), 1, 1, [&](const Dim& turn) {
      const Dim mine = VectorOf(code, turn);
      const Val running = StartTotal(code, fn, type_, lanes_);
      const Val total = StartTotal(code, fn, type_);
      code.IfBelow(mine, parts_.end(), [&](const Dim& vector) {
        const Val terms = Compute(code, vector);
        code.Assign(running, std::format("{0} = {1}({0}, {2})", total.name, combine, terms.Wide()));
      });
      const std::string totals = code.NewName("totals");
      code.Line("const auto {} = {};", totals, team_.Combine(fn, total));
      code.Assign(running, std::format("{0}({0}({1}, {2}.before), {3})", combine,
                                       ConvertedTo(type_, carry).name, totals, running.Lane()));
      Accumulate(code, fn, carry, ConvertedTo(carry.type, {totals + ".all", type_}), 1);
      code.IfBelow(mine, parts_.end(), [&](const Dim& vector) { Finish(code, vector, running); });
    });
  }

  Dim VectorOf(Code& code, const Dim& turn) const {
    return parts_.begin() + turn * team_.size + team_.Member(code);
  }

  Val Compute(Code& code, const Dim& vector) {
    Elements elements(code, lanes_);
    return elements.Compute(input_, Join({outer_, Index{elements.Along(vector)}}));
  }

  void Finish(Code& code, const Dim& vector, const Val& row) {
    parts_.IfNeeded(code, [&] {
      Elements elements(code, lanes_);
      elements.Finish(anchor_->getResult(0), Join({outer_, Index{elements.Along(vector)}}), row);
    });
  }

  Val Kept(Code& code, const Dim& turn) const {
    return {std::format("{}[{}]", kept_, code.Of(turn)), type_, lanes_};
  }

  void Keep(Code& code) {
    kept_ = code.NewName("row");
    code.Line("{} {}[{}] = {{}};", TypeName(type_, lanes_), kept_, std::max<int64_t>(turns_, 1));
    // Threads past the end repeat the last vector: a branch would make each load wait for the last.
    code.IfBelow(0, vectors_, [&](const Dim&) {
      code.Unrolled(turns_, [&](const Dim& turn) {
        const Dim vector = Min(VectorOf(code, turn), Max(parts_.end() - 1, 0));
        const Val loaded = Compute(code, code.Let(vector, vectors_));
        code.Assign(Kept(code, turn), loaded.Wide());
      });
    });
  }

  // Visits the thread's part of the row, as transformed so far.
  void ForEachVector(Code& code, llvm::function_ref<void(const Dim&, const Val&)> body) {
    if (!kept_.empty()) {
      return code.Unrolled(turns_, [&](const Dim& turn) {
        code.IfBelow(VectorOf(code, turn), parts_.end(),
                     [&](const Dim& vector) { body(vector, Kept(code, turn)); });
      });
    }
    code.Loop(VectorOf(code, 0), parts_.end(), team_.size, 4, [&](const Dim& vector) {
      const Val row = code.Define(type_, lanes_, Compute(code, vector).Wide());
      for (const Formula& formula : pending_) code.Assign(row, formula(row.Lane()));
      body(vector, row);
    });
  }

  void Transform(Code& code, const Formula& formula) {
    if (kept_.empty()) return pending_.push_back(formula);
    ForEachVector(code, [&](const Dim&, const Val& row) { code.Assign(row, formula(row.Lane())); });
  }

  void Transform(Code& code, std::string_view sign, const std::string& operand) {
    const std::string suffix = std::format(" {} {}", sign, code.Define(type_, 1, operand).name);
    Transform(code, [=](const std::string& x) { return x + suffix; });
  }

  void AddTerms(Code& code, Fn fn, const Val& total, const Formula& term) {
    ForEachVector(code, [&](const Dim&, const Val& row) {
      Accumulate(code, fn, total, ConvertedTo(total.type, {term(row.Lane()), type_}), lanes_);
    });
  }

  std::string Total(Code& code, Fn fn, const Formula& term = std::identity()) {
    return parts_.Total(code, fn, [&](const Val& total) { AddTerms(code, fn, total, term); }).name;
  }

  mlir::Operation* anchor_;
  mlir::Value input_;
  ElementType type_;
  Dims rows_;
  Dim length_;
  int64_t lanes_;
  Dim vectors_;
  Team team_;
  int64_t turns_;  // The most vectors that a thread has.
  bool keeps_;
  Parts parts_;

  Index outer_;
  std::string kept_;              // The array that holds the row, if one does...
  std::vector<Formula> pending_;  // ...and else what is to be done to it each time.
};

}  // namespace

std::unique_ptr<Emitter> MakeRowEmitter(KernelOp kernel) {
  return std::make_unique<RowEmitter>(kernel);
}

}  // namespace ingot::cuda
