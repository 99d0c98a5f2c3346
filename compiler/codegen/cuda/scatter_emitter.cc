// Scatters. The updates are sorted by their places, so that those of one place form a *run*, in
// their own order. One thread then combines each run. Nothing is atomic, and the bits never vary.
//
// 1. The first rounds sort. Unless the result is tied, round 0 also copies the input.
// 2. If updates combine, one round totals each chunk of the sorted list that lies within one run. A
//    place that gets millions of updates is then not the work of one thread.
// 3. The last round writes each run to its place.

#include "compiler/codegen/cuda/elements.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/sorting.h"
#include "compiler/codegen/cuda/team.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cuda {
namespace {

constexpr int64_t kChunk = 512;
// The rounds share a grid, and blocks with nothing to sort should not be too many.
constexpr int64_t kMostWritingBlocks = 16 * kEnoughBlocks;

class ScatterEmitter : public Emitter {
 public:
  explicit ScatterEmitter(KernelOp kernel)
      : op_(mlir::cast<ScatterOp>(AnchorsOf(kernel).front())),
        copies_(!kernel.getTies()),
        lookups_(ShapeOf(op_.getIndices()[0])),
        count_(Product(lookups_)),
        total_type_(ComputeType(ElementOf(op_))) {
    const Dims shape = ShapeOf(op_);
    outer_ = shape.first(op_.getAxis());
    places_ = shape.subspan(outer_.size(), op_.getIndices().size());
    inner_ = shape.subspan(outer_.size() + places_.size());
    lanes_ = LanesFor(ElementOf(op_), Product(inner_));
    vectors_ = FloorDiv(Product(inner_), lanes_);
    chunks_ = op_.getFn() ? FloorDiv(count_, kChunk) : 0;
    const bool is_narrow = Product(places_).range().max < UINT32_MAX;
    sorting_ = {is_narrow ? ElementType::kU32 : ElementType::kU64, 1, count_};
    sorting_rounds_ = sorting_.launch().rounds;
  }

  Launch launch() const override {
    Launch launch = sorting_.launch();
    const Dim threads = Product(outer_) * vectors_ * Max(count_, copies_ ? Product(places_) : 0);
    launch.blocks = Max(launch.blocks, Min(CeilDiv(threads, launch.threads), kMostWritingBlocks));
    launch.rounds = sorting_rounds_ + Min(chunks_, 1) + Min(count_, 1);
    launch.scratch_bytes = 2 * sorting_.run_bytes() +
                           chunks_ * Product(outer_) * Product(inner_) * ByteSize(total_type_);
    launch.hoisted = {sorting_rounds_};
    return launch;
  }

  void Emit(Code& code) override {
    if (copies_) code.If("round == 0", [&] { Copy(code); });
    if (count_ == 0) return;
    const std::string sorted = code.Of(code.Hoisted(sorting_rounds_));
    code.Line("if ({} == 0) return;", code.Of(count_));
    code.Line("using Item = Entry<{}>;", Name(sorting_.key));
    sorting_.Declare(code, count_);
    code.Line("const i64 list = sorter.Half({} - 1);", sorted);
    code.If("round < " + sorted, [&] { Sort(code); });
    code.Line(
        "const auto entry = [&](i64 i) {{ return Read<Item>(As<Item>(scratch), list + i); }};");
    if (chunks_ != 0) {
      code.If(std::format("round == {} && {} > 0", sorted, code.Of(chunks_)),
              [&] { TotalChunks(code); });
    }
    WriteRuns(code);
  }

 private:
  // A thread's part of a tensor [outer..., middle..., inner...].
  struct Line {
    Dim outer;
    Dim middle;
    Dim vector;
  };

  void ForEachLine(Code& code, const Dim& middles, llvm::function_ref<void(const Line&)> body) {
    const Shape lines = {Product(outer_), middles, vectors_};
    code.GridLoop(Product(lines), [&](const Dim& number) {
      const Index at = Delinearize(number, lines);
      body({code.Let(at[0], lines[0]), code.Let(at[1], middles), code.Let(at[2], vectors_)});
    });
  }

  Index IndexOf(Code& code, const Line& line, const Dim& middle, Dims middles) const {
    return Join({Delinearize(line.outer, outer_), Delinearize(middle, middles),
                 Delinearize(Elements(code, lanes_).Along(line.vector), inner_)});
  }

  void Copy(Code& code) {
    ForEachLine(code, Product(places_), [&](const Line& line) {
      Elements elements(code, lanes_);
      const Index index = IndexOf(code, line, line.middle, places_);
      elements.Finish(op_, index, elements.Compute(op_.getInput(), index));
    });
  }

  // An update whose index is out of range gets the place after the last.
  void Sort(Code& code) {
    code.Lambda("key_of", "i64, i64 position", [&] {
      const Val key = code.Define(sorting_.key, 1, code.Of(Product(places_)));
      IfLookedUp(code, op_, op_.getIndices(), Delinearize(code.Bind("position", count_), lookups_),
                 places_,
                 [&](const Index& place) { code.Assign(key, code.Of(Linearize(place, places_))); });
      code.Line("return {};", key.name);
    });
    code.Line(
        "sorter.Run(round, key_of, [&](i64, i64 i, Item item) {{ Write(As<Item>(scratch), list + "
        "i, item); }});");
    code.Line("return;");
  }

  Val Update(Code& code, const Line& line, std::string_view position) {
    const Dim number = code.Bind(std::format("entry({}).number", position), count_);
    return Elements(code, lanes_).Compute(op_.getUpdates(), IndexOf(code, line, number, lookups_));
  }

  // The totals follow the two halves that the sort uses.
  Dim OffsetOfTotal(const Line& line, const Dim& chunk) const {
    return FloorDiv(2 * sorting_.run_bytes(), ByteSize(total_type_)) +
           ((line.outer * chunks_ + chunk) * vectors_ + line.vector) * lanes_;
  }

  void TotalChunks(Code& code) {
    ForEachLine(code, chunks_, [&](const Line& line) {
      const std::string first = code.Of(line.middle * kChunk);
      code.Line("if (entry({0}).key != entry({0} + {1}).key) continue;", first, kChunk - 1);
      const Val total = code.Define(total_type_, lanes_, Update(code, line, first).Wide());
      code.Loop(1, kChunk, 1, 4, [&](const Dim& i) {
        Accumulate(code, *op_.getFn(), total, Update(code, line, code.Of(line.middle * kChunk + i)),
                   lanes_);
      });
      code.Store(Code::Scratch(total_type_), OffsetOfTotal(line, line.middle), total);
    });
    code.Line("return;");
  }

  // The first of a run combines it. If updates replace each other, only the last counts.
  void WriteRuns(Code& code) {
    ForEachLine(code, count_, [&](const Line& line) {
      const std::string own = code.Of(line.middle);
      const std::string neighbour = own + (op_.getFn() ? " - 1" : " + 1");
      code.Line("const auto key = entry({}).key;", own);
      code.Line("if (key == {}) continue;", code.Of(Product(places_)));
      code.Line("if (u64({0}) < {1} && entry({0}).key == key) continue;", neighbour,
                code.Of(count_));
      const Index target = IndexOf(code, line, code.Bind("key", Product(places_)), places_);
      Elements elements(code, lanes_);
      if (!op_.getFn()) return elements.Finish(op_, target, Update(code, line, own));
      const Val total = code.Define(total_type_, lanes_, elements.Stored(target).Wide());
      AddRun(code, line, total);
      elements.Finish(op_, target, total);
    });
  }

  void AddRun(Code& code, const Line& line, const Val& total) {
    const std::string count = code.Of(count_);
    code.Scope(
        std::format("for (i64 i = {}; i < {} && entry(i).key == key; ++i)", code.Of(line.middle),
                    count),
        [&] {
          if (chunks_ != 0) {
            code.If(std::format("i % {0} == 0 && i + {0} <= {1} && entry(i + {0} - 1).key == key",
                                kChunk, count),
                    [&] {
                      const Dim offset =
                          OffsetOfTotal(line, code.Bind(std::format("i / {}", kChunk), chunks_));
                      Accumulate(code, *op_.getFn(), total,
                                 code.Load(Code::Scratch(total_type_), offset, total_type_, lanes_),
                                 lanes_);
                      code.Line("i += {};", kChunk - 1);
                      code.Line("continue;");
                    });
          }
          Accumulate(code, *op_.getFn(), total, Update(code, line, "i"), lanes_);
        });
  }

  ScatterOp op_;
  bool copies_;
  Dims lookups_;
  Dim count_;  // Of the lookups.
  ElementType total_type_;
  Dims outer_;
  Dims places_;
  Dims inner_;
  int64_t lanes_ = 1;
  Dim vectors_;  // Of `inner_`.
  Dim chunks_;
  Sorting sorting_{};
  Dim sorting_rounds_;
};

}  // namespace

std::unique_ptr<Emitter> MakeScatterEmitter(KernelOp kernel) {
  return std::make_unique<ScatterEmitter>(kernel);
}

}  // namespace ingot::cuda
