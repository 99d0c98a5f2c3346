#include "compiler/frontend/onnx/operators/helpers/gguf_blocks.h"

#include <cmath>
#include <map>

#include "compiler/frontend/builder/rejection.h"

namespace ingot::frontend::onnx {
namespace {

using enum ElementType;

// Reads the fields of all blocks at once. Each result has a row for each block.
class Blocks {
 public:
  Blocks(Value bytes, Builder& graph) : bytes_(bytes), graph_(graph) {}

  Term Bytes(int64_t start, int64_t count) const {
    return {graph_, graph_.SliceAxis(bytes_, 1, start, count)};
  }
  Term Signed(int64_t start, int64_t count) const {
    return {graph_, graph_.Bitcast(Bytes(start, count), kI8)};
  }
  Term Half(int64_t start) const { return Number(start, kU16, kF16).As(kF32); }
  Term Float(int64_t start) const { return Number(start, kU32, kF32); }

  // Each run of `run` bytes gives the lowest field of each of its bytes, then the next, and so on.
  Term Fields(int64_t start, int64_t count, int64_t bits, int64_t run) const {
    const Term runs(graph_, graph_.Reshape(Bytes(start, count), {rows(), count / run, 1, run}));
    const Term shifts = Term(graph_, graph_.Along(graph_.Iota(8 / bits), 0, 2)).As(kU8) * Dim(bits);
    const Term fields = runs.Apply(Fn::kShiftRight, shifts) & runs.Lift(Dim((1 << bits) - 1));
    return {graph_, graph_.MergeAxesFrom(fields, 1)};
  }

  // Digits of base 3, where a byte is a fraction of 256 whose leading digit comes first.
  Term Trits(int64_t start, int64_t count, int64_t digits) const {
    const Term bytes(graph_, graph_.InsertAxis(Bytes(start, count), 1));
    const Term powers =
        Pow(bytes.Lift(3.0), graph_.Cast(graph_.Along(graph_.Iota(digits), 0, 2), kU8));
    return {graph_, graph_.MergeAxesFrom((bytes * powers).As(kI32) * 3.0 / 256.0, 1)};
  }

  Term Joined(const Values& parts) const { return {graph_, graph_.Concat(parts, 1)}; }

  Term LookUp(const std::vector<double>& table, Term codes) const {
    return {graph_, graph_.Gather(graph_.Constant(ListTensor(kF32, table)), {codes.As(kI64)}, 0)};
  }

  // Repeats each of a block's parameters for its equal part of `length` elements.
  Term Spread(Term parameters, int64_t length = 256) const {
    const Dim count = ShapeOf(parameters)[1];
    const Shape shape = {rows(), count, FloorDiv(length, count)};
    return {graph_,
            graph_.MergeAxesFrom(graph_.Broadcast(graph_.InsertAxis(parameters, 2), shape), 1)};
  }

 private:
  Dim rows() const { return ShapeOf(bytes_)[0]; }

  Term Number(int64_t start, ElementType word, ElementType type) const {
    Term bits = Bytes(start, 1).As(word);
    for (int64_t i = 1; i < ByteSize(word); ++i) {
      bits = bits | Bytes(start + i, 1).As(word).Apply(Fn::kShiftLeft, Dim(8 * i));
    }
    return {graph_, graph_.Bitcast(bits, type)};
  }

  Value bytes_;
  Builder& graph_;
};

Term Real(Term codes) { return codes.As(kF32); }

Term Nibbles(const Blocks& b, int64_t start) { return b.Fields(start, 16, 4, 16); }

Term FiveBits(const Blocks& b, int64_t start) {
  return Real(b.Fields(start, 4, 1, 1) * 16.0 + Nibbles(b, start + 4));
}

Term NonLinear(const Blocks& b, Term codes) {
  return b.LookUp({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                  codes);
}

// Twice the values of float4e2m1, so its scales are halved.
Term DoubledFloat4(const Blocks& b, Term codes) {
  return b.LookUp({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, codes);
}

std::vector<double> ByteTable(double (*value)(int byte)) {
  std::vector<double> table;
  for (const int byte : llvm::seq(256)) table.push_back(value(byte));
  return table;
}

Term Mxfp4(const Blocks& b) {
  const auto halved = [](int byte) { return std::ldexp(1, byte - 128); };
  return b.LookUp(ByteTable(halved), b.Bytes(0, 1)) * DoubledFloat4(b, Nibbles(b, 1));
}

// The scales are float8e4m3 without a sign, and NaN counts as 0.
Term Nvfp4(const Blocks& b) {
  const auto halved = [](int byte) {
    const int exponent = (byte >> 3) & 15;
    if (byte == 127) return 0.0;
    return exponent == 0 ? std::ldexp(byte & 7, -10) : std::ldexp(8 + (byte & 7), exponent - 11);
  };
  return b.Spread(b.LookUp(ByteTable(halved), b.Bytes(0, 4)), 64) *
         DoubledFloat4(b, b.Fields(4, 32, 4, 8));
}

Term Q2K(const Blocks& b) {
  const Term scales = Real(b.Bytes(0, 16) % 16.0) * b.Half(80);
  const Term minima = Real(b.Bytes(0, 16) / 16.0) * b.Half(82);
  return b.Spread(scales) * Real(b.Fields(16, 64, 2, 32)) - b.Spread(minima);
}

Term Q3K(const Blocks& b) {
  const Term scales = Real(b.Fields(104, 4, 2, 4) * 16.0 + b.Fields(96, 8, 4, 8)) - 32.0;
  const Term codes = Real(b.Fields(0, 32, 1, 32) * 4.0 + b.Fields(32, 64, 2, 32)) - 4.0;
  return b.Spread(scales * b.Half(108)) * codes;
}

// Q4_K and Q5_K have eight scales and eight minima of 6 bits, in 12 bytes.
Term WithSixBitScales(const Blocks& b, Term codes) {
  const auto parameters = [&](int64_t start, Term low_bits) {
    const Term bytes = b.Bytes(start, 4);
    return Real(b.Joined({bytes % 64.0, bytes / 64.0 * 16.0 + low_bits}));
  };
  const Term scales = parameters(4, b.Bytes(12, 4) % 16.0) * b.Half(0);
  const Term minima = parameters(8, b.Bytes(12, 4) / 16.0) * b.Half(2);
  return b.Spread(scales) * Real(codes) - b.Spread(minima);
}

Term Q5K(const Blocks& b) {
  return WithSixBitScales(b, b.Fields(16, 32, 1, 32) * 16.0 + b.Fields(48, 128, 4, 32));
}

Term Q6K(const Blocks& b) {
  const Term codes = Real(b.Fields(128, 64, 2, 32) * 16.0 + b.Fields(0, 128, 4, 64)) - 32.0;
  return b.Spread(Real(b.Signed(192, 16)) * b.Half(208)) * codes;
}

Term Iq4Xs(const Blocks& b) {
  const Term scales = Real(b.Fields(2, 2, 2, 1) * 16.0 + b.Fields(4, 4, 4, 1)) - 32.0;
  return b.Spread(scales * b.Half(0)) * NonLinear(b, b.Fields(8, 128, 4, 16));
}

Term Tq1(const Blocks& b) {
  return (Real(b.Joined({b.Trits(0, 32, 5), b.Trits(32, 16, 5), b.Trits(48, 4, 4)})) - 1.0) *
         b.Half(52);
}

struct Format {
  int64_t elements;
  int64_t bytes;
  Term (*decode)(const Blocks& b);
};

const std::map<std::string_view, Format>& Formats() {
  using B = const Blocks&;
  static const std::map<std::string_view, Format> kFormats = {
      {"gguf:iq4_nl", {32, 18, [](B b) { return NonLinear(b, Nibbles(b, 2)) * b.Half(0); }}},
      {"gguf:iq4_xs", {256, 136, Iq4Xs}},
      {"gguf:mxfp4", {32, 17, Mxfp4}},
      {"gguf:nvfp4", {64, 36, Nvfp4}},
      {"gguf:q1_0",
       {128, 18, [](B b) { return (Real(b.Fields(2, 16, 1, 1)) * 2.0 - 1.0) * b.Half(0); }}},
      {"gguf:q2_0", {64, 18, [](B b) { return (Real(b.Fields(2, 16, 2, 1)) - 1.0) * b.Half(0); }}},
      {"gguf:q2_k", {256, 84, Q2K}},
      {"gguf:q3_k", {256, 110, Q3K}},
      {"gguf:q4_0", {32, 18, [](B b) { return (Real(Nibbles(b, 2)) - 8.0) * b.Half(0); }}},
      {"gguf:q4_1", {32, 20, [](B b) { return Real(Nibbles(b, 4)) * b.Half(0) + b.Half(2); }}},
      {"gguf:q4_k", {256, 144, [](B b) { return WithSixBitScales(b, b.Fields(16, 128, 4, 32)); }}},
      {"gguf:q5_0", {32, 22, [](B b) { return (FiveBits(b, 2) - 16.0) * b.Half(0); }}},
      {"gguf:q5_1", {32, 24, [](B b) { return FiveBits(b, 4) * b.Half(0) + b.Half(2); }}},
      {"gguf:q5_k", {256, 176, Q5K}},
      {"gguf:q6_k", {256, 210, Q6K}},
      {"gguf:q8_0", {32, 34, [](B b) { return Real(b.Signed(2, 32)) * b.Half(0); }}},
      {"gguf:q8_1", {32, 36, [](B b) { return Real(b.Signed(4, 32)) * b.Half(0); }}},
      {"gguf:q8_k", {256, 292, [](B b) { return Real(b.Signed(4, 256)) * b.Float(0); }}},
      {"gguf:tq1_0", {256, 54, Tq1}},
      {"gguf:tq2_0",
       {256, 66, [](B b) { return (Real(b.Fields(0, 64, 2, 32)) - 1.0) * b.Half(64); }}},
  };
  return kFormats;
}

}  // namespace

Value DecodeGguf(std::string_view format, Value bytes, const Shape& shape, Builder& graph) {
  const auto found = Formats().find(format);
  if (found == Formats().end()) Reject("the format '{}' is not supported", format);
  const auto [elements, size, decode] = found->second;
  if (shape.empty() || Mod(shape.back(), elements) != 0) {
    Reject("the shape {} does not end in whole blocks of {}", ToString(shape), elements);
  }
  const Dim count = FloorDiv(Product(shape), elements);
  const Value blocks = graph.Reshape(graph.Conform(bytes, {count * size}), {count, size});
  return graph.Reshape(decode({blocks, graph}), shape);
}

}  // namespace ingot::frontend::onnx
