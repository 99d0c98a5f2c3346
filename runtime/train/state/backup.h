// A copy on the host of a rank's shard of the state. Steps update the state in place, so this is
// what remains when one fails.

#ifndef INGOT_RUNTIME_TRAIN_STATE_BACKUP_H_
#define INGOT_RUNTIME_TRAIN_STATE_BACKUP_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

class Backup {
 public:
  // The bytes that one takes.
  static uint64_t SizeFor(const Trainer& trainer);
  // Whether one leaves room for the training itself. It comes before the first step.
  static bool Fits(const Trainer& trainer);

  // Replaces the copy, unless the state has ceased to be finite. All ranks call it.
  Status Take(const Trainer& trainer);

  // Puts the trainer back where it was then.
  Status Restore(Trainer& trainer) const;

  // The tensors that are not divided among the ranks. The next Take changes their data.
  std::vector<Tensor> WholeTensors(const Trainer& trainer) const;

 private:
  Status Copy(const Trainer& trainer);

  int64_t steps_ = 0;
  std::map<size_t, std::shared_ptr<std::vector<std::byte>>> shards_;  // By position.
};

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_STATE_BACKUP_H_
