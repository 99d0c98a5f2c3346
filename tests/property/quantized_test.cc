// Matrices that are quantised in blocks, and matmuls with them.

#include <cmath>
#include <limits>

#include "ops/term.h"
#include "tests/property/property.h"
#include "tests/property/random_graph.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;
using enum Fn;

class QuantizedTest : public PropertyTest {};
INGOT_ON_EACH_TARGET(QuantizedTest);

// `source` makes each operand. The scales are eighths, so every sum is exact.
Value Blocks(Case& c, const Shape& blocks, int64_t bits, bool rounds_activations,
             llvm::function_ref<Value(ElementType, const Shape&)> source) {
  const Shape parameters = {blocks[0], blocks[1], 1};
  const Value zeros =
      c.OneIn(2) ? c.Scalar(kU8, 1 << (bits - 1)) : source(c.OneIn(2) ? kU8 : kF32, parameters);
  const Value codes = source(kU8, {blocks[0], blocks[1], FloorDiv(blocks[2] * bits, 8)});
  return c.Dequantize(codes, source(c.OneIn(3) ? kF16 : kF32, parameters), zeros, bits, kF32,
                      rounds_activations);
}

// Every sixteenth is 127 or -127, so that rounding to int8 loses nothing.
void FillWithBytes(HostTensor& tensor, Random& random, const SymbolValues&) {
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const bool is_extreme = i % tensor.sizes().back() % 16 == 0;
    tensor.Set(
        i, static_cast<double>(is_extreme ? random.Pick({127, -127}) : random.Between(-127, 127)) /
               64);
  }
}

void BuildMatmuls(Case& c, const Shape& rows, int64_t blocks) {
  const int64_t bits = c.Pick({2, 4, 4, 4, 8, 8});
  const int64_t block = c.Pick({16, 32, 32, 48, 256});
  const int64_t depth = blocks * block - (c.OneIn(5) ? 5 : 0);
  const bool rounds_activations = !c.OneIn(3);
  const auto constant = [&](ElementType type, const Shape& shape) {
    if (type != kU8) return c.RandomConstant(type, shape);
    HostTensor bytes(kU8, {Product(shape).constant()});
    for (int64_t i = 0; i < bytes.count(); ++i) bytes.Set(i, c.Between(0, 255));
    return c.Reshape(c.Constant(bytes), shape);
  };
  const Value lhs = c.Input(kF32, Join({rows, Shape{depth}}), FillWithBytes);
  for (int64_t siblings = c.Between(1, 2); siblings > 0; --siblings) {
    const int64_t columns = c.Pick({2, 16, 33, 70});
    const Value matrix =
        c.Reshape(Blocks(c, {columns, blocks, block}, bits, rounds_activations, constant),
                  {columns, blocks * block});
    const Value product = c.Dot(lhs, c.Transpose(c.SliceAxis(matrix, 1, 0, depth), {1, 0}));
    c.Output(c.OneIn(2) ? product : Term(c, product) + c.RandomConstant(kF32, {columns}));
  }
  c.ExpectKernel("that reads the codes", [](KernelOp kernel) {
    return !kernel.getOps<QuantizedDotOp>().empty() || !kernel.getOps<DequantizeOp>().empty();
  });
}

TEST_P(QuantizedTest, Dequantize) {
  CheckRandom(6, [](Case& c) {
    const auto input = [&](ElementType type, const Shape& shape) { return c.Input(type, shape); };
    c.Output(Blocks(c, {c.Size(1, 3), c.Size(1, 4), c.Pick({4, 16, 40})}, c.Pick({2, 4, 8}), false,
                    input));
  });
}

TEST_P(QuantizedTest, Matmul) {
  CheckRandom(14, [](Case& c) {
    BuildMatmuls(c, RandomGraph(c).SmallShape(c.Between(1, 2), c.Pick({2, 9})), c.Between(1, 3));
  });
}

TEST_P(QuantizedTest, MatmulOfSeveralBlocksAndChunks) {
  CheckRandom(3, [](Case& c) {
    const bool is_tall = c.OneIn(2);
    BuildMatmuls(c, {is_tall ? c.Size(190, 220) : c.Size(1, 8)}, is_tall ? 1 : 35);
  });
}

}  // namespace
}  // namespace ingot
