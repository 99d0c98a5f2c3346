// Scatters. A task owns a part of the result: unless the result is tied, it copies that from the
// input. It then goes through all the updates in order for those that land in it. No two tasks
// write one element, so the result is the same on any number of threads.
//
// An index that just *counts* along one axis of the updates, as that of a KV cache's heads does,
// keeps the positions of that axis apart. A scatter in place divides those among tasks or lanes.

#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/functions.h"
#include "compiler/codegen/kernel_source.h"
#include "ops/reads.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kVectorsPerTask = 16;

// Whether some index is the position along that axis of the look-ups.
bool IsCounted(ScatterOp scatter, size_t axis) {
  const Index index = Positions("i", ShapeOf(scatter.getIndices()[0]));
  return llvm::any_of(scatter.getIndices(), [&](mlir::Value indices) {
    ElementSource source{indices, index};
    while (IsView(source.tensor.getDefiningOp())) {
      source = source.tensor.getDefiningOp<IndexMapOp>().Sources(source.index).front();
    }
    return source.tensor.getDefiningOp<IotaOp>() && source.index[0] == index[axis];
  });
}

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
    for (const auto [axis, size] : llvm::enumerate(lookups_)) {
      const bool is_counted = copied_ == 0 && IsCounted(scatter_, axis);
      has_vector_of_lookups_ =
          is_counted && axis + 1 == lookups_.size() && lanes_ == 1 && size != 1;
      across_tasks_.push_back(is_counted && !has_vector_of_lookups_ ? size : 1);
      within_task_.push_back(is_counted ? 1 : size);
    }
  }

  Launch launch() const override {
    return {.tasks = Product(outer_) * stretches_ * Product(across_tasks_),
            .cycles = Product(outer_) * CeilDiv(Product(inner_), lanes_) *
                      (2 * copied_ + (has_vector_of_lookups_ ? 4 : 8) * Product(lookups_))};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index part = code.Split(task, Shape{Product(outer_), Product(across_tasks_), stretches_});
    const Index outer = Delinearize(part[0], outer_);
    const Dim& stretch = part[2];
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
    code.Loop(Product(within_task_), [&](const Dim& number) {
      Index lookup = Delinearize(number, within_task_);
      for (auto [position, fixed] : llvm::zip(lookup, Delinearize(part[1], across_tasks_))) {
        position = position + fixed;
      }
      if (!has_vector_of_lookups_) {
        return IfInRange(code, Elements(code, kernel_), lookup, [&](const Index& place) {
          along_stretch([&](Elements& elements, const Index& inner) {
            Update(code, elements, Join({outer, place, inner}), Join({outer, lookup, inner}));
          });
        });
      }
      code.VectorLoop(lookups_.back(), vector_lanes_, [&](const Lanes& lanes) {
        Elements elements(code, kernel_, lanes, lookups_.back());
        lookup.back() = elements.position();
        const Index inner(inner_.size());
        IfInRange(code, elements, lookup, [&](const Index& place) {
          Update(code, elements, Join({outer, place, inner}), Join({outer, lookup, inner}));
        });
      });
    });
  }

 private:
  void IfInRange(Code& code, Elements elements, const Index& lookup,
                 llvm::function_ref<void(const Index& place)> body) {
    const auto [place, failed] = elements.LookUp(scatter_, scatter_.getIndices(), lookup, places_);
    code.If(~failed, [&] { body(place); });
  }

  void Update(Code& code, Elements& elements, const Index& to, const Index& from) {
    Val update = elements.Compute(scatter_.getUpdates(), from);
    if (const std::optional<Fn> fn = scatter_.getFn()) {
      update = EmitFn(code, *fn, ElementOf(scatter_), {elements.Stored(to), update});
    }
    elements.Finish(scatter_, to, update);
  }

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
  // The look-ups are the product of these two, and of a vector along their last axis.
  Shape across_tasks_;
  Shape within_task_;
  bool has_vector_of_lookups_ = false;
};

}  // namespace

std::unique_ptr<Emitter> MakeScatterEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<ScatterEmitter>(kernel, target);
}

}  // namespace ingot::cpu
