// The FFT, in Stockham's form: each stage reads the two halves of a row in order and writes another
// buffer, so no bits are reversed. A task is one row.
//
// In the stage of stride s, elements j and j + n/2 give their sum and their rotated difference.
// Runs of s sums alternate with runs of s differences.

#include <numbers>

#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/series.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "ops/reads.h"

namespace ingot::cpu {
namespace {

constexpr ElementType kReal = ElementType::kF64;

struct Complex {
  Val real;
  Val imaginary;
};

// Complex numbers in memory: all the real parts, and then all the imaginary ones.
struct Signal {
  Address memory;
  Dim length;

  Complex Load(Code& code, const Dim& position, int64_t lanes) const {
    const Val real = code.Load(code.At(memory, position), lanes);
    return {real, code.Load(code.At(memory, length + position), lanes)};
  }

  void Store(Code& code, const Dim& position, const Complex& value) const {
    code.Store(code.At(memory, position), value.real);
    code.Store(code.At(memory, length + position), value.imaginary);
  }
};

Complex Shuffle(const Complex& a, const Complex& b, llvm::function_ref<int64_t(int64_t)> source) {
  const auto picks = llvm::map_to_vector(llvm::seq(a.real.lanes()), source);
  return {Shuffle(a.real, b.real, picks), Shuffle(a.imaginary, b.imaginary, picks)};
}

class FftEmitter : public Emitter {
 public:
  FftEmitter(KernelOp kernel, const Target& target)
      : fft_(mlir::cast<FftOp>(AnchorsOf(kernel).front())),
        rows_(ShapeOf(fft_)[0]),
        length_(ShapeOf(fft_)[2]),
        half_(FloorDiv(length_, 2)),
        lanes_(target.vector_bytes() / ByteSize(kReal)) {}

  Launch launch() const override {
    return {.tasks = rows_,
            .scratch_bytes = 5 * length_ * ByteSize(kReal),
            .cycles = rows_ * length_ * 12};
  }

  // The rotations exp(-2 pi i * j / n), for j below n/2.
  void EmitEntry(Code& code) override {
    const auto as_real = [&](const Dim& dim) {
      return code.Evaluate(dim).Convert<mlir::arith::SIToFPOp>(code.RegisterType(kReal));
    };
    const Val step = -2 * std::numbers::pi / as_real(length_);
    EachVector(code, [&](const Dim& j) {
      const Val angle = as_real(j + code.LaneNumbers(lanes_)) * step;
      Rotations(code).Store(code, j, {Cos(angle), Sin(angle)});
    });
  }

  void EmitTask(Code& code, const Dim& row) override {
    const auto row_of = [&](size_t buffer) {
      return Signal{code.At(code.Buffer(buffer, kReal), row * 2 * length_), length_};
    };
    Signal from = row_of(0);
    std::array<Signal, 2> spare = {Spare(code, 0), Spare(code, 1)};
    for (int64_t stride = 1; stride < lanes_; stride *= 2) {
      EmitNarrowStage(code, from, spare[0], stride);
      from = spare[0];
      std::swap(spare[0], spare[1]);
    }
    const State first = {code.Integer(lanes_), from.memory.pointer, spare[0].memory.pointer};
    code.While(first, [&](const State& stage) -> State {
      const Val goes_on = Less(stage[0], code.Evaluate(half_));
      const Val to = Select(goes_on, stage[2], row_of(1).memory.pointer);
      EmitWideStage(code, {{stage[1], kReal}, length_}, {{to, kReal}, length_}, stage[0]);
      return {goes_on, stage[0] * 2, stage[2], stage[1]};
    });
  }

 private:
  Signal Spare(Code& code, int64_t number) const {
    return {code.Scratch(2 * number * length_ * ByteSize(kReal), kReal), length_};
  }

  Signal Rotations(Code& code) const { return {Spare(code, 2).memory, half_}; }

  void EachVector(Code& code, llvm::function_ref<void(const Dim&)> body) const {
    code.Loop(FloorDiv(half_, lanes_), [&](const Dim& vector) { body(vector * lanes_); });
  }

  // The sum, and the rotated difference.
  std::array<Complex, 2> Butterfly(Code& code, const Signal& from, const Dim& j,
                                   const Complex& rotation) const {
    const Complex a = from.Load(code, j, lanes_);
    const Complex b = from.Load(code, j + half_, lanes_);
    const Complex difference{a.real - b.real, a.imaginary - b.imaginary};
    const Val crossed = difference.imaginary * rotation.imaginary;
    const Val real = MultiplyAdd(difference.real, rotation.real, -crossed);
    const Val straight = difference.imaginary * rotation.real;
    return {Complex{a.real + b.real, a.imaginary + b.imaginary},
            Complex{real, MultiplyAdd(difference.real, rotation.imaginary, straight)}};
  }

  // A vector holds several runs.
  void EmitNarrowStage(Code& code, const Signal& from, const Signal& to, int64_t stride) const {
    EachVector(code, [&](const Dim& j) {
      const Complex all = Rotations(code).Load(code, j, lanes_);
      const Complex rotation = Shuffle(all, all, [&](int64_t i) { return i / stride * stride; });
      const auto [sums, differences] = Butterfly(code, from, j, rotation);
      for (const int64_t first : {int64_t{0}, lanes_}) {
        to.Store(code, 2 * j + first, Shuffle(sums, differences, [&](int64_t lane) {
                   const int64_t run = (first + lane) / stride;
                   return run % 2 * lanes_ + run / 2 * stride + lane % stride;
                 }));
      }
    });
  }

  void EmitWideStage(Code& code, const Signal& from, const Signal& to, Val stride) const {
    const Dim run_length = code.Bind(stride, length_);
    EachVector(code, [&](const Dim& j) {
      const Dim run = code.Bind(code.Evaluate(j) & -stride, length_);
      const auto [sums, differences] = Butterfly(code, from, j, Rotations(code).Load(code, run, 1));
      to.Store(code, j + run, sums);
      to.Store(code, j + run + run_length, differences);
    });
  }

  FftOp fft_;
  Dim rows_;
  Dim length_;
  Dim half_;
  int64_t lanes_;
};

}  // namespace

std::unique_ptr<Emitter> MakeFftEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<FftEmitter>(kernel, target);
}

}  // namespace ingot::cpu
