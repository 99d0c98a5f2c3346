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

#ifndef INGOT_FORMATS_MANIFEST_TRAINING_ABI_H_
#define INGOT_FORMATS_MANIFEST_TRAINING_ABI_H_

#include <string_view>

namespace ingot::training {

inline constexpr std::string_view kEvaluate = "evaluate";
inline constexpr std::string_view kStep = "step";
inline constexpr std::string_view kGradients = "gradients";
inline constexpr std::string_view kApply = "apply";

// The losses, as manifest::Training names them. The last is followed by the name of an output.
inline constexpr std::string_view kCrossEntropy = "softmax-cross-entropy";
inline constexpr std::string_view kBinaryCrossEntropy = "binary-cross-entropy";
inline constexpr std::string_view kNextToken = "next-token";
inline constexpr std::string_view kSquaredError = "mse";
inline constexpr std::string_view kOwnLoss = "output:";

// Hugging Face's names for the labels, and for the input that says which tokens are real.
inline constexpr std::string_view kLabels = "labels";
inline constexpr std::string_view kAttentionMask = "attention_mask";

// What the names of the added ports start with, except the label's.
inline constexpr std::string_view kPrefix = "ingot.";

// For MSE and binary cross-entropy, of the output's type and shape. For cross-entropy, i64 class
// indices: the output's shape without its class axis. The caller checks their range. The next-token
// loss shifts them itself. A model that computes its loss has none.
inline constexpr std::string_view kLabel = "label";
// For cross-entropy: f32 [0 or 1, the output's shape...]. If it is not empty it is the target, and
// `label` must be its most likely class.
inline constexpr std::string_view kDenseLabel = "ingot.dense_label";

// These are i64 scalars.
inline constexpr std::string_view kIgnoredLabel = "ingot.ignored_label";
// How many rows count. The others only fill a batch of fixed size, and must be valid samples.
inline constexpr std::string_view kSamples = "ingot.samples";
// These two decide the random bits. The first should differ from each step to the next, and the
// second is the number within its step of the call's first sample.
inline constexpr std::string_view kSeed = "ingot.seed";
inline constexpr std::string_view kFirstSample = "ingot.first_sample";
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

// These outputs are f32 scalars. The totals are the sum of the loss's terms and what its mean
// divides that by. A classifier adds how many labels it has predicted, and how many of them
// rightly.
inline constexpr std::string_view kLossSum = "ingot.loss_sum";
inline constexpr std::string_view kCount = "ingot.count";
inline constexpr std::string_view kPredictions = "ingot.predictions";  // By default the count.
inline constexpr std::string_view kCorrect = "ingot.correct";
inline constexpr std::string_view kGradientNorm = "ingot.gradient_norm";  // Before clipping.

// `evaluate` gives these for binary cross-entropy: the f32 logits, and whether each label is above
// one half.
inline constexpr std::string_view kScores = "ingot.scores";
inline constexpr std::string_view kPositives = "ingot.positives";

// The parameter in which `gradients` sums the counts.
inline constexpr std::string_view kSumOfCounts = "count";

}  // namespace ingot::training

#endif  // INGOT_FORMATS_MANIFEST_TRAINING_ABI_H_
