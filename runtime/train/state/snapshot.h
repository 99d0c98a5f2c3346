// Copies of a trainer's parameters on the host, between two steps. None is made of a state
// that has ceased to be finite.

#ifndef INGOT_RUNTIME_TRAIN_STATE_SNAPSHOT_H_
#define INGOT_RUNTIME_TRAIN_STATE_SNAPSHOT_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"
#include "runtime/train/state/state_holder.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

// The holder that is one rank of a trainer. Tensors are dealt to the ranks by size, and those that
// are cut are assembled there.
class TrainerState final : public StateHolder {
 public:
  explicit TrainerState(Trainer& trainer) : trainer_(trainer) {}

  Result<std::vector<Tensor>> CopyPart() override;
  Status Restore(int64_t steps, std::span<const Tensor> tensors) override;

 private:
  Trainer& trainer_;
};

// The value of each parameter of the state, by position, among the tensors of a checkpoint.
Result<std::map<size_t, Bytes>> MatchState(std::span<const manifest::Parameter> parameters,
                                           std::span<const Tensor> tensors);

// Refuses the rank's share of a tensor of the state, if that has ceased to be finite.
Status CheckFinite(const Trainer& trainer, const manifest::Parameter& parameter, Bytes share);
// The same for the trainer's whole state. All ranks call it.
Status CheckFinite(const Trainer& trainer);

// The whole state on the leader, and nothing on the others. All ranks call it.
Result<std::vector<Tensor>> GatherState(const Trainer& trainer);

// Writes all of the model's parameters, as .safetensors or into the model as .onnx. All ranks call
// it, and the leader writes.
Status SaveWeights(const Trainer& trainer, const std::string& path);
// The same from a copy of the state, and with no help from other ranks.
Status SaveWeights(const Trainer& trainer, const std::string& path, std::span<const Tensor> state);

// Finds what would make that fail for certain, and writes nothing.
Status CheckWeightsPath(const Trainer& trainer, const std::string& path);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_STATE_SNAPSHOT_H_
