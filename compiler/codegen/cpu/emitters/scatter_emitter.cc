// Scatters. A task owns a part of the result: unless the result is tied, it copies that from the
// input. It then goes through all the updates in order for those that land in it. No two tasks
// write one element, so the result is the same on any number of threads.

#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/functions.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kVectorsPerTask = 16;

class ScatterEmitter : public Emitter {
 public:
  ScatterEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel), scatter_(mlir::cast<ScatterOp>(AnchorsOf(kernel).front())) {
    const Dims shape = ShapeOf(scatter_);
    outer_ = shape.first(scatter_.getAxis());
    places_ = shape.subspan(outer_.size(), scatter_.getIndices().size());
    inner_ = shape.subspan(outer_.size() + places_.size());
    lookups_ = ShapeOf(scatter_.getIndices()[0]);
    copied_ = kernel.getTies() ? 0 : Product(places_);
    vector_lanes_ = target.Lanes();
    lanes_ = Product(inner_) == 1 ? 1 : vector_lanes_;
    stretches_ = CeilDiv(Product(inner_), kVectorsPerTask * lanes_);
  }

  Launch launch() const override {
    return {.tasks = Product(outer_) * stretches_,
            .cycles = Product(outer_) * CeilDiv(Product(inner_), lanes_) *
                      (2 * copied_ + 8 * Product(lookups_))};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index outer = Delinearize(code.Let(FloorDiv(task, stretches_), Product(outer_)), outer_);
    const Dim stretch = code.Let(Mod(task, stretches_), stretches_);
    const auto along_stretch = [&](auto body) {
      const Dim length = Product(inner_);
      code.BlockLoop(length, lanes_, stretch, kVectorsPerTask, [&](const Lanes& lanes) {
        Elements elements(code, kernel_, lanes, length);
        body(elements, Delinearize(elements.position(), inner_));
      });
    };

    const auto copy = [&](Elements& elements, const Index& index) {
      elements.Finish(scatter_, index, elements.Compute(scatter_.getInput(), index));
    };
    if (Product(inner_) == 1 && copied_ != 0) {
      // A place is one element, so the vectors run along the last axis of places.
      const Dims rows = places_.first(places_.size() - 1);
      code.Loop(Product(rows), [&](const Dim& row) {
        code.VectorLoop(places_.back(), vector_lanes_, [&](const Lanes& lanes) {
          Elements elements(code, kernel_, lanes, places_.back());
          copy(elements, Join({outer, Delinearize(row, rows), Index{elements.position()},
                               Index(inner_.size())}));
        });
      });
    } else {
      code.Loop(copied_, [&](const Dim& place) {
        along_stretch([&](Elements& elements, const Index& inner) {
          copy(elements, Join({outer, Delinearize(place, places_), inner}));
        });
      });
    }
    code.Loop(Product(lookups_), [&](const Dim& number) {
      const Index lookup = Delinearize(number, lookups_);
      const auto [place, failed] =
          Elements(code, kernel_).LookUp(scatter_, scatter_.getIndices(), lookup, places_);
      code.If(~failed, [&] {
        along_stretch([&](Elements& elements, const Index& inner) {
          const Index index = Join({outer, place, inner});
          Val update = elements.Compute(scatter_.getUpdates(), Join({outer, lookup, inner}));
          if (const std::optional<Fn> fn = scatter_.getFn()) {
            update = EmitFn(code, *fn, ElementOf(scatter_), {elements.Stored(index), update});
          }
          elements.Finish(scatter_, index, update);
        });
      });
    });
  }

 private:
  KernelOp kernel_;
  ScatterOp scatter_;
  Dims outer_;
  Dims places_;
  Dims inner_;
  Dims lookups_;
  Dim copied_;  // How many places are.
  int64_t vector_lanes_;
  int64_t lanes_;  // Within a place.
  Dim stretches_;
};

}  // namespace

std::unique_ptr<Emitter> MakeScatterEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<ScatterEmitter>(kernel, target);
}

}  // namespace ingot::cpu
