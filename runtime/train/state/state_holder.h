// What a checkpointer needs of whoever has the parameters.

#ifndef INGOT_RUNTIME_TRAIN_STATE_STATE_HOLDER_H_
#define INGOT_RUNTIME_TRAIN_STATE_STATE_HOLDER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"

namespace ingot::train {

// Whether a run that resumes needs it: it is a weight, a statistic, or the optimiser's state.
inline bool IsState(const manifest::Parameter& parameter) {
  return parameter.role != manifest::Parameter::Role::kConstant &&
         parameter.role != manifest::Parameter::Role::kGradient;
}

// One of the processes that hold a run's state between them. All make the same calls.
class StateHolder {
 public:
  virtual ~StateHolder() = default;

  // Copies of whole tensors, for this holder to write. Each tensor of the state is in the part of
  // exactly one holder. If it fails for one, it fails for all.
  virtual Result<std::vector<Tensor>> CopyPart() = 0;

  // Takes what it needs of `tensors`, which are the whole state after that many steps.
  virtual Status Restore(int64_t steps, std::span<const Tensor> tensors) = 0;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_STATE_STATE_HOLDER_H_
