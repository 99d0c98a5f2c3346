// What the data must give for each of a trainer's inputs.

#ifndef INGOT_RUNTIME_TRAIN_FEED_FEATURES_H_
#define INGOT_RUNTIME_TRAIN_FEED_FEATURES_H_

#include <vector>

#include "base/status.h"
#include "runtime/data/feature.h"
#include "runtime/train/job.h"
#include "runtime/train/trainer.h"

namespace ingot::train {

Result<std::vector<data::Feature>> ListFeatures(const Trainer& trainer, const Job& job);

// Whether convention or the user says that an input tells real positions, with 1, from padding.
bool IsMask(const data::Feature& feature, const Job& job);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_FEED_FEATURES_H_
