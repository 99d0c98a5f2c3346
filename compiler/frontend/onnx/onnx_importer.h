// Turns an ONNX file into a graph. docs/operators.md says what it accepts.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_ONNX_IMPORTER_H_
#define INGOT_COMPILER_FRONTEND_ONNX_ONNX_IMPORTER_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "compiler/frontend/builder/open_values.h"
#include "compiler/frontend/import_options.h"
#include "ops/model.h"

namespace ingot {

// The same file and options give the same module and the same names of weights. The weights keep
// the model's files mapped.
Result<Graph> ImportOnnx(const std::string& path, const ImportOptions& options,
                         mlir::MLIRContext& context);

// Those of the main graph that have ordinary types, with any that --bind gives in their place.
Result<Weights> ReadOnnxInitializers(const std::string& path, const ImportOptions& options,
                                     mlir::MLIRContext& context);

// How a model's initializers relate to the weights of the module that it was made from.
struct InitializerRoles {
  std::map<std::string, std::vector<std::string>> aliases;  // The other names of tied ones.
  std::set<std::string> internal;                           // Those that its state_dict lacks.
  std::set<std::string> unread;                             // Those that no node reads.
};

Result<InitializerRoles> ReadOnnxRoles(const std::string& path, bool for_training,
                                       mlir::MLIRContext& context);

// What a model's own annotations say of one of a node's tensors.
struct OnnxSlices {
  std::string node;
  bool is_output;
  int64_t position;
  std::map<int64_t, int64_t> counts;  // By axis, which may count from the end.
};

// Those of the model's first configuration for that many devices. It is an error if it has only
// others.
Result<std::vector<OnnxSlices>> ReadOnnxSlices(const std::string& path, int64_t devices,
                                               mlir::MLIRContext& context);

// A graph that a loss is to be taken from. It has the i64 seed of its random numbers as an
// argument.
struct StepGraph {
  Graph graph;
  OpenValues open;
};

// A model in the three forms that a training bundle is made from.
struct TrainableModel {
  Graph inference;
  StepGraph evaluation;
  // After the model's outputs it returns the next value of each of `statistics`, in order.
  StepGraph training;
  // All that have ordinary types. The next three are among them, and in all graphs each of those is
  // one `weight`, however small.
  Weights initializers;
  std::set<std::string> weights;
  std::set<std::string> named_weights;  // Those that --train asks for.
  std::set<std::string> statistics;
  std::map<std::string, std::vector<std::string>> aliases;
  // The ONNX file without `initializers`, unless what is left refers to other files.
  std::optional<std::string> skeleton;
  // See manifest::Training for these three.
  std::string remainder;
  std::string step_graphs;
  std::string free_statistic;
  std::vector<std::string> warnings;
  std::string note;  // What the user should know of any file of its kind.
  // Whether the graphs hold only for the batch sizes that they take, so that no call can stand for
  // another.
  bool reads_batch_size = false;
};

Result<TrainableModel> ImportOnnxToTrain(const std::string& path, const ImportOptions& options,
                                         const Freezing& freezing, mlir::MLIRContext& context);

}  // namespace ingot

#endif  // INGOT_COMPILER_FRONTEND_ONNX_ONNX_IMPORTER_H_
