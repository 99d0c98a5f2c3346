// Matmuls and convolutions of int8 or bf16, in the matrix registers of AMX.
//
//   for each block of rows          gathered into scratch memory, with their taps side by side
//     for each panel of columns     the next one is fetched meanwhile
//       for each band of 32 rows    its sums go through scratch memory to the epilogue
//         for each 32 columns       a square of sums stays in registers for the whole depth
//
// A task is one block and one panel. The rows that a band has too many are whatever the scratch
// memory holds: they change no other row's sums.

#include "compiler/codegen/cpu/contractions/contraction.h"
#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/amx.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cpu {
namespace {

using amx::kSide;
using enum ElementType;

constexpr int64_t kBand = 2 * kSide;
constexpr int64_t kMostBands = 8;
constexpr int64_t kBlockWords = 256 << 10;
// Panels of no more words in all stay in the cache, however many blocks go through them.
constexpr int64_t kLargestResident = 64 << 10;

class AmxEmitter : public Emitter {
 public:
  AmxEmitter(KernelOp kernel, Contraction product, int64_t step, const Target& target)
      : kernel_(kernel),
        product_(std::move(product)),
        step_(step),
        width_(product_.TileFor(target).width()),
        depth_((product_.taps * product_.depth).constant()),
        // An odd number of cache lines spreads the rows over the cache's sets.
        row_stride_((CeilDiv(depth_, kSide).constant() | 1) * kSide),
        panels_(CeilDiv(product_.columns, width_)),
        is_resident_(IsKnownAtMost(panels_ * depth_ * width_, kLargestResident)) {
    most_bands_ =
        is_resident_ ? 1 : std::clamp<int64_t>(kBlockWords / (kBand * row_stride_), 1, kMostBands);
    const Dim bands = CeilDiv(product_.rows, kBand);
    const Dim blocks = CeilDiv(bands, most_bands_);
    block_bands_ = Max(Min(CeilDiv(bands, Max(blocks, 1)), most_bands_), 1);
    tasks_ = {product_.batches, blocks, panels_};
  }

  Launch launch() const override {
    const Dim vectors = product_.batches * product_.rows * panels_ * (width_ / kSide);
    return {.tasks = Product(tasks_),
            .scratch_bytes = kBand * (width_ + most_bands_ * row_stride_) * ByteSize(kI32),
            .cycles = vectors * (2 * depth_ / step_ + PointwiseInstructions(kernel_)) +
                      FloorDiv(BytesOf(product_.packed()), 8)};
  }

  void EmitEntry(Code& code) override { amx::Configure(code, step_); }
  void EmitExit(Code& code) override { amx::Release(code); }

  void EmitTask(Code& code, const Dim& number) override {
    const Index place = code.Split(number, tasks_);
    Task task{.batch = place[0], .panel = place[2], .first_row = place[1] * block_bands_ * kBand};
    task.rows = code.Let(Max(Min(product_.rows - task.first_row, block_bands_ * kBand), 0),
                         most_bands_ * kBand + 1);
    code.If(code.IsFirstOfCall(number) | code.IsNonNegative(0 - task.panel),
            [&] { Gather(code, task); });

    code.Loop(CeilDiv(task.rows, kBand), [&](const Dim& band) {
      const Dim rows = code.Let(Min(task.rows - band * kBand, kBand), kBand + 1);
      const auto multiply = [&](int64_t down) { return Multiply(code, task, band, down), State(); };
      code.If(
          code.IsNonNegative(kSide - rows), [&] { return multiply(1); },
          [&] { return multiply(2); });
      product_.FinishRows(code, kernel_, task.batch, task.panel, task.first_row + band * kBand,
                          rows, Sums(code));
    });
  }

 private:
  struct Task {
    Dim batch;
    Dim panel;
    Dim first_row;
    Dim rows;
  };

  Address Sums(Code& code) const {
    return code.Scratch(0, ComputeType(ElementOf(product_.result())));
  }
  Address Gathered(Code& code, const Dim& row) const {
    return code.At(code.Scratch(0, kI32), kBand * width_ + row * row_stride_);
  }

  void Gather(Code& code, const Task& task) const {
    code.Loop(task.rows, [&](const Dim& row) {
      const Contraction::RowStart start =
          product_.StartRow(code, task.batch, code.Let(task.first_row + row, product_.rows));
      code.Loop(product_.taps, [&](const Dim& tap) {
        const Address from = product_.RowAt(code, start, tap);
        const Address to = code.At(Gathered(code, row), tap * product_.depth);
        code.VectorLoop(product_.depth, kSide, [&](const Lanes& lanes) {
          code.Store(code.At(to, lanes.first),
                     code.Load(code.At(from, lanes.first), lanes.count, lanes.mask), lanes.mask);
        });
      });
    });
  }

  // The sums of a band that is `down` registers tall.
  void Multiply(Code& code, const Task& task, const Dim& band, int64_t down) const {
    const Address panel =
        code.At(product_.Panels(code), (task.batch * panels_ + task.panel) * depth_ * width_);
    const int64_t steps = depth_ / step_;
    const int64_t squares = CeilDiv(width_, kBand).constant();
    for (int64_t i = 0; i < squares; ++i) {
      const int64_t column = i * kBand;
      const amx::Square square{down, std::min(width_ - column, kBand) / kSide};
      square.Zero(code);
      code.Loop(steps, [&](const Dim& step) {
        if (!is_resident_) PrefetchShare(code, panel, (band * squares + i) * steps + step, squares);
        square.Accumulate(code, {code.At(Gathered(code, band * kBand), step * step_), row_stride_},
                          {code.At(panel, step * step_ * width_ + column), width_},
                          *product_.in_words());
      });
      square.Store(code, {code.At(Sums(code), column), width_});
    }
  }

  // Of the panel after `panel`, the lines that fall to a task's step number `step`.
  void PrefetchShare(Code& code, Address panel, const Dim& step, int64_t squares) const {
    const Dim lines = CeilDiv(step_ * width_ / kSide, block_bands_ * squares);
    code.Loop(lines, [&](const Dim& line) {
      code.Prefetch(code.At(panel, depth_ * width_ + (step * lines + line) * kSide));
    });
  }

  KernelOp kernel_;
  Contraction product_;
  // In words.
  int64_t step_;
  int64_t width_;
  int64_t depth_;  // Of all taps together.
  int64_t row_stride_;
  Dim panels_;
  bool is_resident_;
  int64_t most_bands_;
  Dim block_bands_;
  Shape tasks_;  // Batches, blocks and panels.
};

}  // namespace

std::unique_ptr<Emitter> MakeAmxEmitter(KernelOp kernel, const Target& target) {
  Contraction product(AnchorsOf(kernel).front());
  const std::optional<int64_t> step = product.AmxStep(target);
  return step ? std::make_unique<AmxEmitter>(kernel, std::move(product), *step, target) : nullptr;
}

}  // namespace ingot::cpu
