// Attention as one operation, so that no pass and no kernel ever holds the matrix of scores.

include "ops/dialect.td"

def AttentionResult : Enumeration<"AttentionResult", [
  ["Output", "output"], ["Statistics", "statistics"], ["QueryGradient", "query_gradient"],
  ["KeyGradient", "key_gradient"], ["ValueGradient", "value_gradient"],
]>;

// Which rows of weights become zeros: none, those whose scores are all minus infinity, or all that
// the softmax makes NaN.
def RowGuard : Enumeration<"RowGuard", [["None", "none"], ["Empty", "empty"], ["Nan", "nan"]]>;

def AttentionOp : TensorOp<"attention", [],
    [IsolatedFromAbove, SingleBlock, kPartlyDifferentiable, kShardable]> {
  let summary = "(softmax(score(queries keys')) * factor) values";
  let description = [{
    The operands are, in order:
    - The queries [batch..., rows..., d], the keys [batch..., n, d] and the values [batch..., n, e],
      in f32 or one half type. Heads that share their keys are an axis of the rows. A paged cache is
      a `gather` by its block table, which kernels read in place.
    - If it is `ranged`, two i64 tensors [batch..., rows...]. A row sees the keys from the first up
      to the second, and the others take no part. Causal masks, windows and lengths all have this
      form.
    - For a gradient: the gradient of the output, the statistics, and for each row the f32 sum of
      the output times its gradient. The output itself may stand in for those sums, as cuDNN wants.
    - Any number of *extras* [batch..., rows..., n], such as a mask. They are mostly broadcasts.

    The region is a formula of `map`s on scalars. It takes the f32 product of a query and a key, and
    an element of each extra. It yields the f32 score and the f32 factor of that score's weight,
    which is how dropout enters. For a gradient it also yields the slope of the score.

    What the operation `gives` is one of these:
    - `output`: [batch..., rows..., e], of the operands' type, or f32 if it is declared so.
    - `statistics`: f32[batch..., rows..., 2], each row's greatest score and its sum of
      exp(score - greatest). They are the log-sum-exp in two parts, since a mask of -1e38 would
      swallow the logarithm.
    - The gradient of the queries, of the keys or of the values.
    Those with equal operands may share a kernel, which then computes each score once.
  }];
  let arguments = (ins AttentionResult:$gives, Variadic<Tensor>:$inputs, UnitAttr:$ranged,
                       RowGuard:$guard);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = Format<"$gives `(` $inputs `)` `guard` $guard", ["inputs"]>.format # " $region";
  let extraClassDeclaration = [{
    bool is_gradient() { return getGives() >= AttentionResult::kQueryGradient; }

    // The operands.
    mlir::Value queries() { return getOperand(0); }
    mlir::Value keys() { return getOperand(1); }
    mlir::Value values() { return getOperand(2); }
    mlir::ValueRange range() { return getInputs().slice(3, getRanged() ? 2 : 0); }
    mlir::Value output_gradient() { return getOperand(3 + range().size()); }
    mlir::Value statistics() { return getOperand(4 + range().size()); }
    mlir::Value row_sums() { return getOperand(5 + range().size()); }
    bool has_output();
    mlir::Value output() { return row_sums(); }
    // Whether the operand is the queries, the keys, the values, the output or its gradient.
    bool IsMatrix(unsigned operand);
    mlir::ValueRange extras() {
      return getInputs().drop_front((is_gradient() ? 6 : 3) + range().size());
    }

    // The scalars of the region.
    mlir::Value product() { return getBody()->getArgument(0); }
    mlir::Value score() { return getBody()->back().getOperand(0); }
    mlir::Value factor() { return getBody()->back().getOperand(1); }
    mlir::Value slope() { return getBody()->back().getOperand(2); }
    // False if the factor is always 1.
    bool HasFactor();

    // The shapes batch... and rows..., and n.
    Dims batch();
    Dims rows();
    Dim key_count();

    // An operation with the same region and guard, which gives something else or has other operands.
    AttentionOp Variant(GraphBuilder& graph, AttentionResult gives, mlir::ValueRange inputs,
                        bool ranged);
    // Whether the two may share a kernel.
    bool IsSibling(AttentionOp other);
  }];
}
