// Integers of any width, and blocks of quantized numbers, packed into bytes or words.

#include <bit>

#include "compiler/frontend/onnx/operators/helpers/conversion.h"
#include "compiler/frontend/onnx/operators/helpers/gguf_blocks.h"
#include "compiler/frontend/onnx/operators/operators.h"
#include "llvm/Support/MathExtras.h"

namespace ingot::frontend::onnx {
namespace {

using enum ElementType;

// The digits of a group, lowest first, make one number of `bits` bits.
struct Grouping {
  explicit Grouping(const Node& node) {
    if (const std::optional<int64_t> given = node.Find<int64_t>("bits")) {
      if (*given < 1 || *given > 8) Reject("bits must be from 1 to 8, not {}", *given);
      radix = int64_t{1} << *given;
    } else {
      radix = node.Get<int64_t>("radix");
      digits = Positive(node.Get<int64_t>("group_size"), "group_size");
      if (radix < 2 || radix > 256) Reject("radix must be from 2 to 256, not {}", radix);
    }
    int64_t limit = 1;
    for (int64_t i = 0; i < digits; ++i) {
      if (llvm::MulOverflow(limit, radix, limit)) Reject("a group does not fit in 63 bits");
    }
    bits = std::bit_width(static_cast<uint64_t>(limit - 1));
  }

  Term PlaceValues(Builder& graph) const {
    const Term places = Term(graph, graph.Iota(digits)).As(kU64);
    return Pow(places.Lift(Dim(radix)), places);
  }

  int64_t radix = 2;
  int64_t digits = 1;
  int64_t bits = 1;
};

Value PadRows(Value rows, const Dim& length, Builder& graph) {
  Shape high(RankOf(rows));
  high.back() = length - ShapeOf(rows).back();
  return graph.Pad(rows, graph.Scalar(ElementOf(rows), 0), Shape(high.size()), high);
}

// Reads each row of numbers of `from` bits as one stream, and gives its first `count` of `to` bits.
Term Recut(Value rows, int64_t from, int64_t to, const Dim& count, Builder& graph) {
  const int64_t pieces = (from + to - 2) / from + 1;
  const Value padded = PadRows(rows, ShapeOf(rows).back() + pieces, graph);
  const Term first_bit = Term(graph, graph.Iota(count)) * Dim(to);
  const Term skipped = (first_bit % Dim(from)).As(kU64);
  const auto piece = [&](int64_t i) {
    return Term(graph, graph.Gather(padded, {first_bit / Dim(from) + Dim(i)}, RankOf(rows) - 1))
        .As(kU64);
  };
  Term numbers = piece(0).Apply(Fn::kShiftRight, skipped);
  for (int64_t i = 1; i < pieces; ++i) {
    numbers = numbers | piece(i).Apply(Fn::kShiftLeft, skipped.Lift(Dim(i * from)) - skipped);
  }
  return numbers.Apply(Fn::kShiftLeft, Dim(64 - to)).Apply(Fn::kShiftRight, Dim(64 - to));
}

int64_t WordBits(ElementType type) {
  if (type != kU8 && type != kU32) Reject("words must be u8 or u32, not {}", Name(type));
  return 8 * ByteSize(type);
}

Outputs Pack(const Node& node, Builder& graph) {
  const Grouping grouping(node);
  const ElementType type = NumberType::Numbered(node.Int("output_type", 2)).carrier;
  const int64_t last = RankOf(node.InputOfRank(0, 1, kMostAxes)) - 1;
  const int64_t axis = node.AxisAttribute(-1, last + 1);
  const Value rows = graph.MoveAxis(node.Input(0), axis, last);
  const Dim count = CeilDiv(ShapeOf(rows).back(), grouping.digits);
  const Shape shape = Join({Dims(ShapeOf(rows)).first(last), Shape{count, grouping.digits}});
  const Term digits(graph, graph.Reshape(PadRows(rows, count * grouping.digits, graph), shape));
  const Value groups =
      graph.Reduce(Fn::kAdd, digits.As(kU64) * grouping.PlaceValues(graph), {last + 1});
  const Dim words = CeilDiv(count * grouping.bits, WordBits(type));
  return graph.MoveAxis(Recut(groups, grouping.bits, WordBits(type), words, graph).As(type), last,
                        axis);
}

Outputs Unpack(const Node& node, Builder& graph) {
  const Grouping grouping(node);
  const int64_t last = RankOf(node.InputOfRank(0, 1, kMostAxes)) - 1;
  const int64_t axis = node.AxisAttribute(-1, last + 1);
  const Value words = graph.MoveAxis(node.Input(0), axis, last);
  const int64_t word_bits = WordBits(ElementOf(words));
  const Dim length = graph.SizeOf(node.Scalar(1), kMostElements);
  const Dim count = CeilDiv(length, grouping.digits);
  const Dim spare = ShapeOf(words).back() - CeilDiv(count * grouping.bits, word_bits);
  if (spare.is_constant() && spare != 0) {
    Reject("{} words do not hold exactly {} codes", ShapeOf(words).back().ToString(),
           length.ToString());
  }
  graph.RequireZero(spare, "just as many words as hold the codes");
  const Term groups(
      graph, graph.InsertAxis(Recut(words, word_bits, grouping.bits, count, graph), last + 1));
  const Term digits = (groups / grouping.PlaceValues(graph) % Dim(grouping.radix)).As(kU8);
  return graph.MoveAxis(graph.SliceAxis(graph.MergeAxesFrom(digits, last), last, 0, length), last,
                        axis);
}

Outputs DequantizePacked(const Node& node, Builder& graph) {
  const Value bytes = node.InputOfRank(0, 1, 1);
  if (ElementOf(bytes) != kU8) Reject("the input must be u8, not {}", Name(ElementOf(bytes)));
  const auto sizes = node.Get<Sizes>("shape");
  const Shape shape = graph.AsShape(Shape(sizes.begin(), sizes.end()));
  return graph.Cast(DecodeGguf(node.Get<std::string_view>("format"), bytes, shape, graph),
                    NumberType::Numbered(node.Int("output_dtype", 1)).carrier);
}

}  // namespace

OperatorTable PackingOperators() {
  return {{"DequantizePacked", DequantizePacked}, {"Pack", Pack}, {"Unpack", Unpack}};
}

}  // namespace ingot::frontend::onnx
