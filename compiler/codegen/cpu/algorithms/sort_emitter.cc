// Sorts, and top-k, in time that is linear in the row. A task is one row.
//
// 1. Each element becomes an unsigned key that has the same order.
// 2. If few are wanted, the row is dealt into twice as many groups. The k-th of the groups' least
//    keys is a threshold that about 1.4 k elements reach, and the others are dropped.
// 3. What is left gets a radix sort. A short list counts each element's rank instead.

#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/functions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "ops/reads.h"

namespace ingot::cpu {
namespace {

constexpr int kDigitBits = 8;
constexpr int64_t kDigits = 1 << kDigitBits;
// In vectors. Up to here, comparing all pairs beats the passes of a radix sort.
constexpr int64_t kLongestRanked = 8;
constexpr int64_t kLeastElementsPerGroup = 4;

Val Below(Val a, Val b) { return Less(a, b, /*is_signed=*/false); }
Val Least(Val a, Val b) { return Select(Below(b, a), b, a); }

// NaN is the greatest, and the zeros are equal.
Val KeyOf(Code& code, Val element, ElementType type, ElementType key) {
  const Val sign = code.Integer(key == ElementType::kU64 ? INT64_MIN : INT32_MIN, key);
  if (!IsFloat(type)) {
    const Val wide = EmitCast(code, element, type, key);
    return IsSignedInteger(type) ? wide ^ sign : wide;
  }
  const Val bits = (element + 0.0).Reinterpret();
  const Val flipped = ~bits;
  const Val ordered = Select(Less(bits, 0), flipped, bits | sign);
  return Select(IsNan(element), sign.Like(-1), ordered);
}

// Keys in scratch memory, each with its position in the row.
struct List {
  Address keys;
  Address positions;

  void Set(Code& code, const Dim& place, Val key, Val position) const {
    code.Store(code.At(keys, place), key);
    code.Store(code.At(positions, place), position);
  }
};

class SortEmitter : public Emitter {
 public:
  SortEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel),
        sort_(mlir::cast<SortOp>(AnchorsOf(kernel).front())),
        rows_(Dims(ShapeOf(sort_)).first(RankOf(sort_) - 1)),
        length_(ShapeOf(sort_.getInput()).back()),
        kept_(ShapeOf(sort_).back()),
        key_(ByteSize(ElementOf(sort_.getInput())) == 8 ? ElementType::kU64 : ElementType::kU32),
        position_(length_.range().max <= INT32_MAX ? ElementType::kI32 : ElementType::kI64),
        lanes_(target.vector_bytes() / ByteSize(key_)),
        room_((CeilDiv(length_, kCacheLine) + 1) * kCacheLine) {}

  Launch launch() const override {
    return {.tasks = Product(rows_) * Min(kept_, 1),
            .scratch_bytes = ListOffset(2) + kDigits * ByteSize(ElementType::kI64),
            .cycles = Product(rows_) * (length_ + 40 * kept_ + 100)};
  }

  void EmitTask(Code& code, const Dim& row) override {
    EmitKeys(code, row);
    const Dim groups = CeilDiv(2 * kept_, lanes_) * lanes_;
    const auto select = [&] { return State{EmitSelection(code, EmitThreshold(code, groups))}; };
    const auto take_all = [&] {
      code.VectorLoop(length_, lanes_, [&](const Lanes& lanes) {
        code.Store(code.At(ListAt(code, 0).positions, lanes.first),
                   AsPosition(code, lanes.first + code.LaneNumbers(lanes_)));
      });
      return State{code.Evaluate(length_)};
    };
    const Val few_are_wanted = code.IsNonNegative(length_ - kLeastElementsPerGroup * groups);
    const Dim count = code.Bind(code.If(few_are_wanted, select, take_all)[0], length_ + 1);

    // So that whole vectors can be read.
    code.Store(code.At(ListAt(code, 0).keys, count), code.Integer(-1, key_).Spread(lanes_));
    const Val side = code.If(
        code.IsNonNegative(kLongestRanked * lanes_ - count),
        [&] { return State{EmitRanking(code, count)}; },
        [&] { return State{EmitRadixSort(code, count)}; })[0];

    const Address sorted = ListAt(code, code.Bind(side, 2)).positions;
    const Address result = code.Buffer(kernel_.getNumOperands(), ElementType::kI64);
    code.VectorLoop(kept_, lanes_, [&](const Lanes& lanes) {
      const Val positions = code.Load(code.At(sorted, lanes.first), lanes_);
      code.Store(code.At(result, row * kept_ + lanes.first),
                 EmitCast(code, positions, position_, ElementType::kI64), lanes.mask);
    });
  }

 private:
  // There are two lists, and each pass goes from one side to the other.
  Dim ListOffset(const Dim& side) const {
    return side * room_ * (ByteSize(key_) + ByteSize(position_));
  }

  List ListAt(Code& code, const Dim& side) const {
    return {code.Scratch(ListOffset(side), key_),
            code.Scratch(ListOffset(side) + room_ * ByteSize(key_), position_)};
  }

  Val AsPosition(Code& code, const Dim& position) const {
    return EmitCast(code, code.Evaluate(position), ElementType::kI64, position_);
  }

  void EmitKeys(Code& code, const Dim& row) {
    const Index outer = code.Split(row, rows_);
    code.VectorLoop(length_, lanes_, [&](const Lanes& lanes) {
      Elements elements(code, kernel_, lanes, length_);
      const mlir::Value input = sort_.getInput();
      const Val element = elements.Compute(input, Join({outer, Index{elements.position()}}));
      const Val key = KeyOf(code, element, ElementOf(input), key_);
      code.Store(code.At(ListAt(code, 0).keys, lanes.first), sort_.getDescending() ? ~key : key);
    });
  }

  // A key that at least k elements do not exceed. Those after the last whole round join no group.
  Val EmitThreshold(Code& code, const Dim& groups) const {
    const Address keys = ListAt(code, 0).keys;
    const Address least = ListAt(code, 1).keys;
    const Dim vectors = FloorDiv(groups, lanes_);
    const auto vector_at = [&](Address base, const Dim& vector) {
      return code.Load(code.At(base, vector * lanes_), lanes_);
    };
    code.Loop(vectors, [&](const Dim& v) {
      const auto take = [&](const Dim& round, const State& so_far) {
        return State{Least(so_far[0], vector_at(keys, round * vectors + v))};
      };
      const State start = {code.Integer(-1, key_).Spread(lanes_)};
      code.Store(code.At(least, v * lanes_), code.Loop(FloorDiv(length_, groups), start, take)[0]);
    });

    // Bit by bit from the top: the greatest key that fewer than k groups are below.
    const Val top = code.Integer(key_ == ElementType::kU64 ? INT64_MIN : INT32_MIN, key_);
    const auto try_bit = [&](const Dim&, const State& so_far) {
      const Val trial = so_far[0] | so_far[1];
      const Val below = code.Loop(vectors, {code.Integer(0)}, [&](const Dim& v, const State& sum) {
        return State{sum[0] + CountSet(Below(vector_at(least, v), trial))};
      })[0];
      return State{Select(Less(below, code.Evaluate(kept_)), trial, so_far[0]), so_far[1] >> 1};
    };
    return code.Loop(8 * ByteSize(key_), {top.Like(0), top}, try_bit)[0];
  }

  // Moves the elements that may be among the first k to the front, and gives their number. Once
  // there are k, one that only equals the threshold is not.
  Val EmitSelection(Code& code, Val threshold) const {
    const List list = ListAt(code, 0);
    const auto passes = [&](Val keys, Val count) {
      const Val ties = Equal(keys, threshold) & Less(count, code.Evaluate(kept_));
      return Below(keys, threshold) | ties;
    };
    const auto sift = [&](const Lanes& lanes, const State& so_far) {
      Val hits = passes(code.Load(code.At(list.keys, lanes.first), lanes_), so_far[0]);
      if (lanes.mask) hits = hits & lanes.mask;
      const auto move_hits = [&] {
        const State end = code.While({so_far[0], BitsOf(hits)}, [&](const State& left) -> State {
          const Dim position = lanes.first + code.Bind(LowestSetBit(left[1]), lanes_);
          const Val key = code.Load(code.At(list.keys, position));
          list.Set(code, code.Bind(left[0], room_), key, AsPosition(code, position));
          const Val rest = left[1] & (left[1] - 1);
          return {~Equal(rest, rest.Like(0)), left[0] + 1, rest};
        });
        return State{end[0]};
      };
      return code.If(Any(hits), move_hits, [&] { return so_far; });
    };
    return code.VectorLoop(length_, lanes_, {code.Integer(0)}, sift)[0];
  }

  // These two sort the list on side 0, and give the side on which its positions end.

  Val EmitRanking(Code& code, const Dim& count) const {
    const List list = ListAt(code, 0);
    const auto narrow = [&](const Dim& dim) {
      return EmitCast(code, code.Evaluate(dim), ElementType::kI64, key_);
    };
    code.Loop(count, [&](const Dim& i) {
      const Val key = code.Load(code.At(list.keys, i));
      const auto add_earlier = [&](const Dim& v, const State& sum) {
        const Val others = code.Load(code.At(list.keys, v * lanes_), lanes_);
        const Val lane = narrow(code.LaneNumbers(lanes_));
        const Val stands_before = Less(lane, narrow(i - v * lanes_));
        const Val ties = Equal(others, key) & stands_before;
        return State{sum[0] + CountSet(Below(others, key) | ties)};
      };
      const Val rank = code.Loop(CeilDiv(count, lanes_), {code.Integer(0)}, add_earlier)[0];
      const Val position = code.Load(code.At(list.positions, i));
      code.Store(code.At(ListAt(code, 1).positions, code.Bind(rank, room_)), position);
    });
    return code.Integer(1);
  }

  // From the lowest digit up. A digit in which all keys agree takes no pass.
  Val EmitRadixSort(Code& code, const Dim& count) const {
    const Address keys = ListAt(code, 0).keys;
    const Val first = code.Load(keys);
    const auto compare = [&](const Lanes& lanes, const State& so_far) {
      const Val some = code.Load(code.At(keys, lanes.first), lanes_);
      return State{so_far[0] | ((lanes.mask ? Select(lanes.mask, some, first) : some) ^ first)};
    };
    const Val differences =
        code.VectorLoop(count, lanes_, {first.Like(0).Spread(lanes_)}, compare)[0];
    const Val varying = FoldLanes(differences, [](Val a, Val b) { return a | b; });

    return code.Loop(ByteSize(key_), {code.Integer(0)}, [&](const Dim& pass, const State& side) {
      const Val shift = EmitCast(code, code.Evaluate(pass * kDigitBits), ElementType::kI64, key_);
      const auto digit_of = [&](Val key) {
        const Val digit = key.Apply<mlir::arith::ShRUIOp>(shift) & key.Like(kDigits - 1);
        return EmitCast(code, digit, key_, ElementType::kI64);
      };
      const auto distribute = [&] {
        const Dim from = code.Bind(side[0], 2);
        EmitPass(code, ListAt(code, from), ListAt(code, 1 - from), count, digit_of);
        return State{1 - side[0]};
      };
      return code.If(Equal(digit_of(varying), code.Integer(0)), [&] { return side; }, distribute);
    })[0];
  }

  void EmitPass(Code& code, const List& from, const List& to, const Dim& count,
                llvm::function_ref<Val(Val)> digit_of) const {
    const Address counters = code.Scratch(ListOffset(2), ElementType::kI64);
    const auto count_up = [&](Val key) {
      const Address counter = code.At(counters, code.Bind(digit_of(key), kDigits));
      const Val before = code.Load(counter);
      code.Store(counter, before + 1);
      return before;
    };
    code.VectorLoop(kDigits, lanes_, [&](const Lanes& lanes) {
      code.Store(code.At(counters, lanes.first), code.Integer(0).Spread(lanes_));
    });
    code.Loop(count, [&](const Dim& i) { count_up(code.Load(code.At(from.keys, i))); });
    code.Loop(kDigits, {code.Integer(0)}, [&](const Dim& digit, const State& start) {
      const Val size = code.Load(code.At(counters, digit));
      code.Store(code.At(counters, digit), start[0]);
      return State{start[0] + size};
    });
    code.Loop(count, [&](const Dim& i) {
      const Val key = code.Load(code.At(from.keys, i));
      const Val position = code.Load(code.At(from.positions, i));
      to.Set(code, code.Bind(count_up(key), room_), key, position);
    });
  }

  KernelOp kernel_;
  SortOp sort_;
  Dims rows_;
  Dim length_;
  Dim kept_;
  ElementType key_;
  ElementType position_;
  int64_t lanes_;
  Dim room_;  // Of a list: whole cache lines, and a vector to spare.
};

}  // namespace

std::unique_ptr<Emitter> MakeSortEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<SortEmitter>(kernel, target);
}

}  // namespace ingot::cpu
