// The entry points of a training bundle, and the inputs and outputs that the compiler adds to them.
//
// All share the manifest's parameters. An entry point has only those of the added inputs that it
// uses, so a caller looks at its ports.
//
//   predict    the model's inputs                  -> its outputs
//   evaluate   a batch                             -> totals
//   step       a batch, seed, hyper-parameters     -> totals; updates the weights by the mean loss
//   gradients  a batch, seed                       -> totals; adds to the sums of the gradients
//   apply      hyper-parameters, clip_norm         -> gradient_norm; updates the weights by the
//                                                     mean of the sums, and clears those
//
// `step` is `gradients` and `apply` in one, without clipping, and is faster. A batch is the model's
// inputs and the labels. The first two entry points use running statistics and drop nothing out.

#ifndef INGOT_FORMATS_TRAINING_ABI_H_
#define INGOT_FORMATS_TRAINING_ABI_H_

#include <string_view>

namespace ingot::training {

inline constexpr std::string_view kEvaluate = "evaluate";
inline constexpr std::string_view kStep = "step";
inline constexpr std::string_view kGradients = "gradients";
inline constexpr std::string_view kApply = "apply";

// What the names of the added ports start with, but for the label's.
inline constexpr std::string_view kPrefix = "ingot.";

// For MSE, of the output's type and shape. For cross-entropy, i64 class indices: the output's shape
// without its class axis. The caller checks their range. A model that computes its loss has none.
inline constexpr std::string_view kLabel = "label";
// For cross-entropy: f32 [0 or 1, the output's shape...]. If it is not empty it is the target, and
// `label` must be its most likely class.
inline constexpr std::string_view kDenseLabel = "ingot.dense_label";

// These are i64 scalars.
inline constexpr std::string_view kIgnoredLabel = "ingot.ignored_label";
// How many rows count. The others only fill a batch of fixed size, and must be valid samples.
inline constexpr std::string_view kSamples = "ingot.samples";
// Decides the random bits. It should differ from each batch to the next.
inline constexpr std::string_view kSeed = "ingot.seed";
inline constexpr std::string_view kStepNumber = "ingot.step";  // From 1.

// These are f64 scalars.
inline constexpr std::string_view kLearningRate = "ingot.learning_rate";
inline constexpr std::string_view kMomentum = "ingot.momentum";
inline constexpr std::string_view kWeightDecay = "ingot.weight_decay";
inline constexpr std::string_view kBeta1 = "ingot.beta1";
inline constexpr std::string_view kBeta2 = "ingot.beta2";
inline constexpr std::string_view kEpsilon = "ingot.epsilon";
inline constexpr std::string_view kClipNorm = "ingot.clip_norm";  // Infinity clips nothing.

// Clipping adds this to the norm that it divides by, as PyTorch does.
inline constexpr double kLeastNorm = 1e-6;

// The outputs are f32 scalars. The totals are the sum of the loss's terms, how many terms there are
// and, for cross-entropy, in how many the label was the likeliest class.
inline constexpr std::string_view kLossSum = "ingot.loss_sum";
inline constexpr std::string_view kCount = "ingot.count";
inline constexpr std::string_view kCorrect = "ingot.correct";
inline constexpr std::string_view kGradientNorm = "ingot.gradient_norm";  // Before clipping.

}  // namespace ingot::training

#endif  // INGOT_FORMATS_TRAINING_ABI_H_
