// A graph in text as a model to train. It has one mode, and every weight of floats is trained
// unless the user freezes it.

#ifndef INGOT_COMPILER_FRONTEND_TEXT_TEXT_TRAINING_H_
#define INGOT_COMPILER_FRONTEND_TEXT_TEXT_TRAINING_H_

#include "compiler/frontend/import_options.h"
#include "compiler/frontend/imported_model.h"

namespace ingot::frontend {

Result<TrainableModel> DescribeTraining(const ImportedModel& model, const Freezing& freezing);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_TEXT_TEXT_TRAINING_H_
