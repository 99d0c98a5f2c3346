// A model as every front end gives it, and as the rest of the compiler knows it.

#ifndef INGOT_COMPILER_FRONTEND_IMPORTED_MODEL_H_
#define INGOT_COMPILER_FRONTEND_IMPORTED_MODEL_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/frontend/open_values.h"
#include "formats/manifest/size_demand.h"
#include "ops/model.h"

namespace ingot {

// How a model's initializers relate to the weights of the module that it was made from.
struct InitializerRoles {
  std::map<std::string, std::vector<std::string>> aliases;  // The other names of tied ones.
  std::set<std::string> internal;                           // Those that its state_dict lacks.
  std::set<std::string> unread;                             // Those that no node reads.
};

// What an import has found out about the dynamic sizes of a graph.
struct SizeFindings {
  // For each axis of each input, the nodes that restrict it.
  std::map<std::string, std::vector<manifest::SizeDemand>> demands;
  // For each dynamic axis that the nodes leave only one size, a sentence that says so.
  std::vector<std::string> pins;
  // Whether the graph has sizes that SizeRule speaks of.
  bool has_doubtful_sizes = false;
  // The symbols that it takes not to be 1, because a tensor would then have another rank.
  std::set<std::string> not_ones;
};

// One graph of a model. If a loss is to be taken from it and it draws random numbers, their i64
// seed is an argument.
struct StepGraph {
  Graph graph;
  OpenValues open;
  SizeFindings sizes;
};

// What a training bundle needs beyond the graph for inference.
struct TrainableModel {
  StepGraph evaluation;
  // After the model's outputs it returns the next value of each of `statistics`, in order.
  StepGraph training;

  // These are initializers. In all graphs each of them is one `weight`, however small.
  std::set<std::string> weights;
  std::set<std::string> named_weights;  // Those that --train asks for.
  std::set<std::string> statistics;

  // The ONNX file without `initializers`, if the model is one and what is left refers to no other
  // file.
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

// What an output stands for that the model gives as strings or as maps. Each element of an integer
// output is a position among these. A float output has a column for each. One list is empty.
struct Labels {
  int64_t size() const { return std::ssize(strings) + std::ssize(integers); }
  bool operator==(const Labels&) const = default;

  std::vector<std::string> strings;
  Sizes integers;
};

struct ImportedModel {
  Graph inference;
  // The tensors that the model stores under their own names, which other weights may replace.
  Weights initializers;
  InitializerRoles roles;
  // The names of all nodes, if the options ask for marks.
  std::set<std::string> nodes;
  std::optional<TrainableModel> training;
  std::map<std::string, Labels> labels;  // By output.

  SizeFindings sizes;  // Of `inference`.
  // Graphs for the calls that `inference` refuses, to be tried in order. Their modules are named.
  std::vector<StepGraph> alternatives;
  std::vector<std::string> warnings;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_FRONTEND_IMPORTED_MODEL_H_
