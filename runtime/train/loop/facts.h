// What a checkpoint records of the run that wrote it, so that a later run can tell what has
// changed. None of it depends on the target, or on where files lie.

#ifndef INGOT_RUNTIME_TRAIN_LOOP_FACTS_H_
#define INGOT_RUNTIME_TRAIN_LOOP_FACTS_H_

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/data/batches.h"
#include "runtime/train/job.h"
#include "runtime/train/state/model_facts.h"

namespace ingot::train {

// These are for the fields of checkpoint::Header.
Result<checkpoint::Facts> OrderFacts(const data::BatchOptions& feed);
checkpoint::Facts SettingsFacts(const Bundle& bundle, const Job& job,
                                const data::BatchOptions& feed);

// What the results of two evaluations must have in common to be compared.
Result<std::string> EvaluationBasis(const Job& job);

// All that the ranks of a job must have in common, beside the bundle.
Result<checkpoint::Facts> JobFacts(const Bundle& bundle, const Job& job,
                                   const data::BatchOptions& feed);

}  // namespace ingot::train

#endif  // INGOT_RUNTIME_TRAIN_LOOP_FACTS_H_
