// Finds how each value of a graph depends on the samples of a call. That decides whether a batch
// may be split among calls, and whether rows that only fill a call can be kept from counting.
//
// The operations' sharding rules say how the batch passes from axis to axis. In a mean over tokens,
//
//   terms = nll(logits, labels)     [batch * seq]   kSample, along axis 0 with the stride seq
//   total = reduce add terms        []              kSum
//   count = reduce add is_counted   []              kSum
//   loss  = total / count           []              kMean, with the weight `count`
//
// so the loss of a whole batch is the mean of its calls' losses, each weighted by its `count`.

#ifndef INGOT_COMPILER_TRAINING_BATCH_DEPENDENCE_H_
#define INGOT_COMPILER_TRAINING_BATCH_DEPENDENCE_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/training/entry_builder.h"

namespace ingot {

// Position i of that axis belongs to sample (i / stride) % batch.
struct SampleAxis {
  int64_t axis = 0;
  Dim stride = 1;

  bool operator==(const SampleAxis&) const = default;
};

struct Dependence {
  enum class Kind : uint8_t {
    kShared,  // On no sample.
    kSample,  // Each element depends on one sample alone.
    kSum,     // A sum with a term for each sample.
    kMean,    // Such a sum over a count, plus anything that is shared.
    kMixed,   // In any other way.
  };

  Kind kind = Kind::kShared;
  std::optional<SampleAxis> samples;    // Of kSample, unless the batch is fixed at 1.
  mlir::Operation* cause = nullptr;     // Of the last three: where samples first meet.
  Dim terms = 1;                        // Of kMean: the count for each sample,
  mlir::Operation* quotient = nullptr;  // or else the division by the count.
  bool is_trained = false;              // Whether a gradient could flow back from it.
};

// The statistics of a batch norm count as shared, since they leave filler out. The caller must
// still keep a batch whole for them.
class BatchDependence {
 public:
  // Looks at the operations that `roots` need.
  BatchDependence(const EntryBuilder& graph, const Dim& batch, llvm::ArrayRef<mlir::Value> roots);

  Dependence Of(mlir::Value value) const { return known_.lookup(value); }
  // The sums and means over the batch, and the sizes that grow with it.
  const std::vector<mlir::Operation*>& totals() const { return totals_; }

 private:
  Dependence Visit(mlir::Operation* op);
  Dependence OfShared(mlir::Operation* op);
  Dependence OfSamples(mlir::Operation* op);
  Dependence OfOneSample(mlir::Operation* op);
  Dependence OfReduction(ReduceOp reduce);
  Dependence OfTotals(mlir::Operation* op) const;
  Dependence OfQuotient(MapOp division) const;

  std::optional<SampleAxis> AxisOfSize(mlir::Value value) const;
  std::optional<SampleAxis> FindAxis(const std::vector<ShardingRule::Tie>& ties, mlir::Value value,
                                     const SampleAxis& factor) const;
  bool Holds(const Dim& size, const Dim& stride) const;
  bool IsAlikeForAll(mlir::Value value, const SampleAxis& samples);
  bool IsOwnPosition(mlir::Value value, const SampleAxis& samples) const;
  bool Grows(const Dim& size) const { return !batch_.is_constant() && size.DependsOn(batch_); }

  const Dim batch_;
  llvm::DenseMap<mlir::Value, Dependence> known_;
  llvm::DenseSet<mlir::Value> draws_;
  llvm::DenseSet<mlir::Value> statistics_;
  std::vector<mlir::Operation*> totals_;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_BATCH_DEPENDENCE_H_
