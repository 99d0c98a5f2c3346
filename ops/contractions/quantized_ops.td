// Matrices that are quantised in blocks, and the matmul that reads them as they are stored.
//
// A *code* is an unsigned integer of 2, 4 or 8 `bits`. A byte holds its codes lowest first.

include "ops/dialect.td"

def DequantizeOp : TensorOp<"dequantize", [], [kDifferentiable, kShardable]> {
  let summary = "(code - zero) * scale, where each row along the last axis is one block";
  let description = [{
    The codes are u8[..., bytes], and the scales and zero points [..., 1]. The arithmetic is in f32,
    and the result has the float type that is declared. With `rounds_activations`, a matmul with the
    result may round its other side to 8 bits, in blocks.
  }];
  let arguments = (ins Tensor:$codes, Tensor:$scales, Tensor:$zeros, I64Attr:$bits,
                       UnitAttr:$rounds_activations);
  let assemblyFormat = Format<"$codes `,` $scales `,` $zeros", ["codes", "scales", "zeros"]>.format;
  let extraClassDeclaration = [{
    int64_t codes_per_byte() { return 8 / static_cast<int64_t>(getBits()); }
    // The byte, the scale and the zero point of the element at `index`.
    std::vector<ElementSource> Reads(const Index& index);
  }];
}

def RoundBlocksOp : TensorOp<"round_blocks"> {
  let summary = "Rounds each row of weights to codes of 4 bits, with the scale that fits best";
  let description = [{
    A row of n f32, where n is even, becomes n / 2 + 2 bytes: its codes, whose zero point is 8, and
    their bf16 scale. The operand must be a constant, since only the compiler can evaluate this.
  }];
  let arguments = (ins Tensor:$input);
  let assemblyFormat = Format<"$input">.format;
  let extraClassDeclaration = [{
    static constexpr int kZero = 8;
    static constexpr int64_t kScaleBytes = 2;
  }];
}

def QuantizeOp : TensorOp<"quantize"> {
  let summary = "Rounds each row along the last axis to i8, as the left side of a `quantized_dot`";
  let description = [{
    A row of n floats, where n is a multiple of 16, becomes n + 8 bytes: its integers, the f32 scale
    that makes the largest of them 127 or -127, and their i32 sum. The integers have the order in
    which a word of the weights' codes gives them up: first the lowest code of each of its bytes.
  }];
  let arguments = (ins Tensor:$input, I64Attr:$bits);
  let assemblyFormat = Format<"$input">.format;
  let extraClassDeclaration = [{
    static constexpr int64_t kTrailerBytes = 8;
    // The element of the row that lies at `place`.
    static int64_t ElementAt(int64_t place, int64_t bits);
  }];
}

def QuantizedDotOp : TensorOp<"quantized_dot"> {
  let summary = "[rows..., k] times a quantised [k, n] that lies in panels of columns";
  let description = [{
    The codes are u8[panels, words, width, 4]. A word holds neighbours along k of one column, and
    the columns lie side by side, so each lane of a vector sums one column. The scales and the zero
    points are [panels, blocks, width]. The left side is floats, or else [rows..., groups, bytes]
    from `quantize`. The result's declared type gives n.
  }];
  let arguments = (ins Tensor:$lhs, Tensor:$codes, Tensor:$scales, Tensor:$zeros, I64Attr:$bits);
  let assemblyFormat =
      Format<"$lhs `,` $codes `,` $scales `,` $zeros", ["lhs", "codes", "scales", "zeros"]>.format;
  let extraClassDeclaration = [{
    bool multiplies_integers();
    int64_t codes_per_word() { return 32 / static_cast<int64_t>(getBits()); }
    int64_t width();
    int64_t depth();
    // The steps of depth that share a scale of the weights, and one of quantised activations.
    int64_t block();
    int64_t group();
  }];
}
