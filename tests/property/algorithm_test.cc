// The kernels that are whole algorithms, at sizes on both sides of where they change their method.

#include <cmath>

#include "tests/property/property.h"
#include "tests/property/random_graph.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;
using enum Fn;

class AlgorithmTest : public PropertyTest {};
INGOT_ON_EACH_TARGET(AlgorithmTest);

TEST_P(AlgorithmTest, Sort) {
  CheckRandom(16, [](Case& c) {
    RandomGraph graph(c);
    const Dim length = c.Size(1, 90);
    Value rows =
        c.Input(graph.NumberType(), Join({graph.SmallShape(c.Between(0, 2), 3), Shape{length}}));
    // Quotients of the inputs' numbers include NaN and both infinities.
    if (c.OneIn(2)) {
      rows = c.Map(kDiv, {rows, c.Map(kSign, {c.Input(ElementOf(rows), ShapeOf(rows))})});
    }
    c.Output(c.Sort(rows, c.OneIn(2) ? length : Min(length, c.Between(1, 9)), c.OneIn(2)));
  });
}

TEST_P(AlgorithmTest, SortOfLongRows) {
  CheckRandom(8, [](Case& c) {
    const Dim length = c.Size(200, 1500);
    const auto any_bits = [](HostTensor& tensor, Random& random, const SymbolValues&) {
      std::generate_n(tensor.mutable_data(), tensor.bytes().size(),
                      [&] { return static_cast<std::byte>(random.Bits()); });
    };
    const ElementType type = RandomGraph(c).NumberType();
    const Value rows =
        c.OneIn(2) ? c.Input(type, {2, length}, any_bits) : c.Input(type, {2, length});
    c.Output(c.Sort(rows, Min(length, c.Pick({1, 20, 150, 1500})), c.OneIn(2)));
  });
}

TEST_P(AlgorithmTest, Fft) {
  CheckRandom(3, [](Case& c) {
    const Dim length = c.OneIn(2) ? c.Symbol({16, 32, 512, 64}) : Dim(16 << c.Between(0, 5));
    c.Output(c.Fft(c.Input(kF64, {c.Size(1, 3), 2, length})), {.of_largest = 1e-14});
  });
}

TEST_P(AlgorithmTest, Suppress) {
  CheckRandom(4, [](Case& c) {
    const Dim images = c.Size(1, 2);
    const Dim count = c.Size(40, 400);
    const Value low = c.Input(kF32, {images, count, 2});
    const Value high = c.Map(kAdd, {low, c.Map(kAbs, {c.Input(kF32, ShapeOf(low))})});
    const auto positions = [=](HostTensor& tensor, Random& random, const SymbolValues& symbols) {
      const int64_t boxes = count.Evaluate(symbols);
      for (int64_t i = 0; i < tensor.count(); ++i) {
        tensor.Set(i, random.OneIn(600) ? -1 : random.Between(0, boxes));
      }
    };
    const Value candidates = c.Input(kI64, {images, 2, c.Size(1, 600)}, positions);
    c.Output(
        c.Suppress(c.Concat({low, high}, 2), candidates, c.Scalar(kF32, 0.31), c.Size(1, 200)));
  });
}

}  // namespace
}  // namespace ingot
