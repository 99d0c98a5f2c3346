// Where the last good state of a run that ends early goes, and how the user is told. Each text is a
// clause for the end of the run's last message.

#ifndef INGOT_RUNTIME_TRAIN_LOOP_RESCUE_H_
#define INGOT_RUNTIME_TRAIN_LOOP_RESCUE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"
#include "runtime/checkpoint/directory.h"
#include "runtime/train/job.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

// Names the newest checkpoint up to `last_good_step`. Empty if there is none.
std::string NameCheckpoint(const checkpoint::Directory& directory, int64_t last_good_step);

std::string NameWeights(const std::string& path, int64_t steps);

// Where the weights of an unfinished run go. That is `save` itself unless it exists, since it may
// then hold better ones: "trained.onnx" gives "trained.step-410.onnx".
std::string PathForUnfinished(const std::string& save, int64_t steps);

// A backup that is all that remains of a run's state, as when a rank or a server is lost.
struct StrandedState {
  Job job;
  checkpoint::Header header;
  std::vector<Tensor> tensors;  // Those that this process has whole.
  int64_t last_good_step = 0;   // Any later state is of no use, even this one.

  // Needs no other process. Empty if nothing of the run is saved.
  std::string Save(const Trainer& trainer) const;
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LOOP_RESCUE_H_
