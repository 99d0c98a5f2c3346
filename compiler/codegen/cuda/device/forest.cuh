// Decision trees, in the tables of the `forest` operation.

#ifndef INGOT_DEVICE_FOREST
#define INGOT_DEVICE_FOREST

namespace ingot {

template <typename Float, typename Word, typename Value>
struct Forest {
  // The number of the row of values that a row of the input reaches in a tree.
  DEVICE i32 FindLeaf(i64 row, i64 tree) const {
    for (i64 node = Read<i32>(trees, 3 * tree);;) {
      const auto test = Read<Vector<Float, 2>>(nodes, 4 * node);
      if (test[1] != test[1]) return i32(Read<Word>(nodes, 4 * node));
      const auto links = Read<Vector<Word, 2>>(nodes, 4 * node + 2);
      node = links[1] + !(test[1] * Read<Float>(input, row * features + links[0]) <= test[0]);
    }
  }

  // The block takes a tree for each thread at a time, and then a target for each. So every target
  // meets the trees in their order.
  template <int kThreads, Value (*kCombine)(Value, Value)>
  DEVICE void Score(i64 row, Value* scores, i64 targets, Value identity) const {
    for (i64 target = Thread(); target < targets; target += kThreads) {
      Write(scores, row * targets + target, identity);
    }
    for (i64 first = 0; first < count; first += kThreads) {
      if (first + Thread() < count) Write(Shared<i32>(0), Thread(), FindLeaf(row, first + Thread()));
      Barrier();
      for (i64 target = Thread(); target < targets; target += kThreads) {
        Value score = Read<Value>(scores, row * targets + target);
        for (int i = 0; i < kThreads && first + i < count; ++i) {
          const i64 column = target - Read<i32>(trees, 3 * (first + i) + 2);
          if (column < 0 || column >= width) continue;
          score = kCombine(score, Read<Value>(values, Read<i32>(Shared<i32>(0), i) * width + column));
        }
        Write(scores, row * targets + target, score);
      }
      Barrier();
    }
  }

  const Float* input;
  i64 features;
  const Word* nodes;
  const Value* values;
  const i32* trees;
  i64 count;
  i64 width;
};

}  // namespace ingot

#endif  // INGOT_DEVICE_FOREST
