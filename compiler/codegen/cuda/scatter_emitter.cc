// Scatters. Each element of the result has one thread for its owner. Unless the result is tied, a
// thread copies what it owns from the input. It then goes through all the updates in order for
// those that land there. So nothing is atomic, and updates of one element combine in the same order
// on every run.

#include "compiler/codegen/cuda/elements.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cuda {
namespace {

class ScatterEmitter : public Emitter {
 public:
  explicit ScatterEmitter(KernelOp kernel) : op_(mlir::cast<ScatterOp>(AnchorsOf(kernel).front())) {
    const Dims shape = ShapeOf(op_);
    outer_ = shape.first(op_.getAxis());
    places_ = shape.subspan(outer_.size(), op_.getIndices().size());
    inner_ = shape.subspan(outer_.size() + places_.size());
    lanes_ = LanesFor(ElementOf(op_), Product(inner_));
    const Dim vectors = FloorDiv(Product(inner_), lanes_);
    // Where nothing is copied, there is work for only as many owners as there are updates.
    copied_ = kernel.getTies() ? 0 : Product(places_);
    const Dim busy =
        kernel.getTies() ? Min(Product(places_), Product(ShapeOf(op_.getIndices()[0]))) : copied_;
    owners_ = Max(Min(busy, FloorDiv(kEnoughThreads, Max(Product(outer_) * vectors, 1))), 1);
    threads_ = {Product(outer_), owners_, vectors};
  }

  Launch launch() const override {
    return {CeilDiv(Product(threads_), kBlockThreads), kBlockThreads};
  }

  void Emit(Code& code) override {
    code.IfBelow(code.block() * kBlockThreads + code.thread(), Product(threads_),
                 [&](const Dim& number) { EmitOwner(code, Delinearize(number, threads_)); });
  }

 private:
  void EmitOwner(Code& code, const Index& thread) {
    const Index outer = Delinearize(thread[0], outer_);
    const Dim& owner = thread[1];
    const Index inner = Delinearize(Elements(code, lanes_).Along(thread[2]), inner_);
    code.Loop(0, CeilDiv(copied_, owners_), 1, 4, [&](const Dim& turn) {
      code.IfBelow(turn * owners_ + owner, copied_, [&](const Dim& place) {
        Elements elements(code, lanes_);
        const Index index = Join({outer, Delinearize(place, places_), inner});
        elements.Finish(op_, index, elements.Compute(op_.getInput(), index));
      });
    });

    const Dims lookups = ShapeOf(op_.getIndices()[0]);
    code.Loop(0, Product(lookups), 1, 4, [&](const Dim& number) {
      const Index lookup = Delinearize(number, lookups);
      IfLookedUp(code, op_, op_.getIndices(), lookup, places_, [&](const Index& place) {
        const std::string difference = code.Of(Mod(Linearize(place, places_), owners_) - owner);
        code.If(difference + " == 0",
                [&] { Update(code, Join({outer, place, inner}), Join({outer, lookup, inner})); });
      });
    });
  }

  void Update(Code& code, const Index& target, const Index& source) {
    Elements elements(code, lanes_);
    Val update = elements.Compute(op_.getUpdates(), source);
    if (const std::optional<Fn> fn = op_.getFn()) {
      update = Apply(code, *fn, update.type, {elements.Stored(target), update});
    }
    elements.Finish(op_, target, update);
  }

  ScatterOp op_;
  Dims outer_;
  Dims places_;
  Dims inner_;
  int64_t lanes_ = 1;
  Dim copied_;     // How many places are.
  Dim owners_;     // They take the places in turn.
  Shape threads_;  // [outer, owners, vectors of inner]
};

}  // namespace

std::unique_ptr<Emitter> MakeScatterEmitter(KernelOp kernel) {
  return std::make_unique<ScatterEmitter>(kernel);
}

}  // namespace ingot::cuda
