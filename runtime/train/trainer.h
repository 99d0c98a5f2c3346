// Takes steps with the entry points of a training bundle, on batches from wherever its caller
// likes.

#ifndef INGOT_RUNTIME_TRAIN_TRAINER_H_
#define INGOT_RUNTIME_TRAIN_TRAINER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"
#include "runtime/context.h"
#include "runtime/train/added_inputs.h"
#include "runtime/train/batch_shape.h"
#include "runtime/train/ranking.h"
#include "runtime/workspace.h"

namespace ingot::train {

// Sums over batches.
struct Totals {
  int64_t samples = 0;
  double loss_sum = 0;
  double count = 0;  // What the mean loss divides by.
  // For a classifier: how many labels it has predicted, and how many of them rightly.
  double predictions = 0;
  std::optional<double> correct;
  Ranking ranking;  // Of an evaluation with binary cross-entropy.

  Totals& operator+=(const Totals& other);
  double loss() const { return count > 0 ? loss_sum / count : 0; }
  std::optional<double> accuracy() const;
};

// A batch is the model's inputs and `label`, with the samples along axis 0. If the model's size
// is fixed, a batch is split among calls and filled, unless that could change its result. Class
// indices must be in range or ignored; dense labels may take their place. In a job of several
// ranks, each gives the whole batch, of which it reads only its OwnRows.
class Trainer {
 public:
  static Result<Trainer> Create(std::shared_ptr<Workspace> workspace);

  Workspace& workspace() const { return *workspace_; }
  comm::Group& group() const { return workspace_->group(); }
  const Bundle& bundle() const { return workspace_->model().bundle(); }
  const manifest::Training& training() const { return *bundle().manifest().training; }
  const manifest::EntryPoint& step_entry_point() const { return *step_entry_point_; }
  const RowBounds& rows() const { return rows_; }

  // How many are done. The random bits of the next one depend on this and on the seed alone.
  int64_t steps() const { return steps_; }
  void set_steps(int64_t steps) { steps_ = steps; }
  uint64_t seed() const { return seed_; }
  void set_seed(uint64_t seed) { seed_ = seed; }
  int64_t ignored_label() const { return added_.ignored_label; }
  void set_ignored_label(int64_t label) { added_.ignored_label = label; }

  // Whether each of a step's batches runs by itself where the model combines samples. Otherwise
  // they are then joined into one. Either way, each weighs as much as the terms that it counts.
  bool separates_batches() const { return separates_batches_; }
  void set_separates_batches(bool separates) { separates_batches_ = separates; }

  // Makes a batch part of the next step.
  Status Accumulate(std::span<const TensorView> batch);

  // Updates the weights by the mean loss over this batch and those accumulated. A loss that is not
  // finite is an error. After an error of these two functions, the parameters are of no use unless
  // `runs` is what it was.
  Result<Totals> Step(std::span<const TensorView> batch, const Hyperparameters& hyperparameters);

  // How many calls have come as far as their kernels.
  int64_t runs() const { return runs_; }

  // Forgets the batches that are accumulated.
  Status DropBatches();
  // Comes after the group has connected anew. The parameters and the accumulated batches stay.
  void CloseContexts();

  // For a step that several processes take together. The first adds to the sums of the gradients,
  // as Accumulate would after `first` of the step's samples. The second checks the loss of a step
  // that is applied elsewhere, and counts it.
  Result<Totals> AddGradients(std::span<const TensorView> batch, int64_t first);
  Status CountStep(const Totals& totals);

  // Each sample since the last step draws random bits of its own, unless `first` gives its number.
  Result<Totals> Evaluate(std::span<const TensorView> batch, std::optional<int64_t> first = {});

 private:
  Trainer(std::shared_ptr<Workspace> workspace, const manifest::EntryPoint& step, RowBounds rows)
      : workspace_(std::move(workspace)), step_entry_point_(&step), rows_(rows) {}

  Result<Totals> StepOn(std::span<const TensorView> batch);
  Result<Totals> CallOnBatch(std::string_view entry_point, std::span<const TensorView> batch,
                             int64_t first = 0);
  Result<Totals> Call(std::string_view entry_point, std::span<const Tensor> tensors);

  std::shared_ptr<Workspace> workspace_;
  const manifest::EntryPoint* step_entry_point_;
  RowBounds rows_;
  std::map<std::string_view, std::unique_ptr<Context>> contexts_;  // Those used so far.
  AddedInputs added_;

  uint64_t seed_ = 0;
  int64_t steps_ = 0;
  int64_t evaluated_ = 0;  // Samples since the last step.
  Totals accumulated_;
  bool separates_batches_ = false;
  std::vector<Tensor> held_;  // The batches that wait to be joined with the last of their step.
  int64_t runs_ = 0;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_TRAINER_H_
