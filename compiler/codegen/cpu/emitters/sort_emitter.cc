// Sorts. A task is one row, whose result is a heap of the k first elements so far, with the last of
// them on top; in the end the heap is sorted in place. That takes n log k steps.

#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/functions.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cpu {
namespace {

// Positions in a row of keys, each of which comes after its two children.
class Heap {
 public:
  Heap(Code& code, Address positions, Address keys, bool descending)
      : code_(code), positions_(positions), keys_(keys), descending_(descending) {}

  Val Get(Val slot) { return code_.Load(At(positions_, slot)); }
  void Set(Val slot, Val position) { code_.Store(At(positions_, slot), position); }

  Val Precedes(Val a, Val b) {
    Val x = code_.Load(At(keys_, a));
    Val y = code_.Load(At(keys_, b));
    if (descending_) std::swap(x, y);
    return IsLess(x, y) | (~IsLess(y, x) & Less(a, b));
  }

  // Fills `slot` with `position`, or else with a child that comes later, and so on down.
  void Sink(Val position, Val slot, Val size) {
    const State end = code_.While({slot}, [&](const State& hole) {
      const Val left = hole[0] * 2 + 1;
      return code_.If(
          Less(left, size),
          [&] {
            const Val right = AtMost(left + 1, size - 1);
            const Val child = Select(Precedes(Get(left), Get(right)), right, left);
            const Val moves = Precedes(position, Get(child));
            Set(hole[0], Get(child));
            return State{moves, Select(moves, child, hole[0])};
          },
          [&] { return State{code_.Integer(0, ElementType::kBool), hole[0]}; });
    });
    Set(end[0], position);
  }

 private:
  Address At(Address base, Val offset) { return code_.At(base, code_.Bind(offset, INT64_MAX)); }

  Val IsLess(Val x, Val y) {
    const Val less = EmitFn(code_, Fn::kLess, keys_.type, {x, y});
    return IsFloat(keys_.type) ? less | (IsNan(y) & ~IsNan(x)) : less;
  }

  Code& code_;
  Address positions_;
  Address keys_;
  bool descending_;
};

class SortEmitter : public Emitter {
 public:
  explicit SortEmitter(KernelOp kernel)
      : kernel_(kernel),
        sort_(mlir::cast<SortOp>(AnchorsOf(kernel).front())),
        type_(ComputeType(ElementOf(sort_.getInput()))),
        rows_(Dims(ShapeOf(sort_)).first(RankOf(sort_) - 1)),
        length_(ShapeOf(sort_.getInput()).back()),
        kept_(ShapeOf(sort_).back()) {}

  Launch launch() const override {
    return {.tasks = Product(rows_) * Min(kept_, 1),
            .scratch_bytes = length_ * ByteSize(type_),
            .cycles = Product(rows_) * (4 * length_ + 200 * kept_)};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Address keys = code.Scratch(0, type_);
    code.Loop(length_, [&](const Dim& i) {
      const Index index = Join({Delinearize(task, rows_), Index{i}});
      const Val key = Elements(code, kernel_).Compute(sort_.getInput(), index);
      code.Store(code.At(keys, i), key);
    });

    const Address result = code.Buffer(kernel_.getNumOperands(), ElementType::kI64);
    Heap heap(code, code.At(result, task * kept_), keys, sort_.getDescending());
    const Val top = code.Integer(0);
    const Val size = code.Evaluate(kept_);
    code.Loop(kept_, [&](const Dim& i) {
      const Val slot = code.Evaluate(kept_ - 1 - i);
      heap.Sink(slot, slot, size);
    });
    code.Loop(length_ - kept_, [&](const Dim& i) {
      const Val position = code.Evaluate(kept_ + i);
      code.If(heap.Precedes(position, heap.Get(top)), [&] { heap.Sink(position, top, size); });
    });
    code.Loop(kept_ - 1, [&](const Dim& i) {
      const Val last = code.Evaluate(kept_ - 1 - i);
      const Val displaced = heap.Get(last);
      heap.Set(last, heap.Get(top));
      heap.Sink(displaced, top, last);
    });
  }

 private:
  KernelOp kernel_;
  SortOp sort_;
  ElementType type_;
  Dims rows_;
  Dim length_;
  Dim kept_;
};

}  // namespace

std::unique_ptr<Emitter> MakeSortEmitter(KernelOp kernel, const Target&) {
  return std::make_unique<SortEmitter>(kernel);
}

}  // namespace ingot::cpu
