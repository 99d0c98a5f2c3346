// The fast Fourier transform.

include "ops/dialect.td"

def FftOp : TensorOp<"fft", [], [kDifferentiable, kShardable]> {
  let summary = "The discrete Fourier transform of each row of complex numbers";
  let description = [{
    The operand and the result are f64[rows, 2, n]: the real parts, and then the imaginary ones.

        result[k] = sum over j of input[j] * exp(-2 pi i * j * k / n)

    Whoever makes the operation keeps n a power of two, and at least `kShortest`. To swap the two
    parts before and after gives the inverse transform, times n.
  }];
  let arguments = (ins Tensor:$input);
  let assemblyFormat = Format<"$input">.format;
  let extraClassDeclaration = [{
    static constexpr int64_t kShortest = 16;
    // The base-2 logarithm of n.
    Dim Stages();
  }];
}
