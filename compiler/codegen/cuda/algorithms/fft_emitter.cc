// The FFT, with a round for each stage. device/algorithms.cuh has the butterfly.

#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"

namespace ingot::cuda {
namespace {

class FftEmitter : public Emitter {
 public:
  explicit FftEmitter(KernelOp kernel)
      : fft_(mlir::cast<FftOp>(AnchorsOf(kernel).front())),
        length_(ShapeOf(fft_)[2]),
        butterflies_(ShapeOf(fft_)[0] * FloorDiv(length_, 2)) {}

  Launch launch() const override {
    return {.blocks = Min(CeilDiv(butterflies_, kBlockThreads), kEnoughThreads),
            .threads = kBlockThreads,
            .rounds = fft_.Stages(),
            .scratch_bytes = BytesOf(fft_),
            .hoisted = {fft_.Stages()}};
  }

  // The stages write the result and the scratch memory in turn, so that the last writes the result.
  void Emit(Code& code) override {
    const std::string result = Code::Result(0);
    const std::string spare = Code::Scratch(ElementType::kF64);
    code.Line("const bool writes_result = ({} - round) % 2 == 1;",
              code.Of(code.Hoisted(fft_.Stages())));
    code.Line("f64* to = writes_result ? {} : {};", result, spare);
    code.Line("const f64* from = round == 0 ? {} : writes_result ? {} : {};", Code::Operand(0),
              spare, result);
    code.GridLoop(butterflies_, [&](const Dim& number) {
      code.Line("Butterfly(from, to, {}, 1ll << round, {});", code.Of(length_), code.Of(number));
    });
  }

 private:
  mutable FftOp fft_;
  Dim length_;
  Dim butterflies_;
};

}  // namespace

std::unique_ptr<Emitter> MakeFftEmitter(KernelOp kernel) {
  return std::make_unique<FftEmitter>(kernel);
}

}  // namespace ingot::cuda
