// What the user can say about a model as it is imported.

#ifndef INGOT_COMPILER_FRONTEND_IMPORT_OPTIONS_H_
#define INGOT_COMPILER_FRONTEND_IMPORT_OPTIONS_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/shapes/dim_shape.h"
#include "ops/evaluator/host_tensor.h"

namespace ingot {

// Names of an input and an output, in which each `*` stands for the same text.
struct StatePattern {
  std::string input;
  std::string output;
};

// Which of a node's tensors get a `mark`, for a strategy to speak of.
enum class Marking : uint8_t { kNone, kInputs, kInputsAndOutputs };

// What to make of dynamic sizes that ONNX lets differ, but that are nearly always equal: those that
// have the same label, and those that broadcast against each other.
enum class SizeRule : uint8_t {
  kAssumeEqual,  // Each run checks that they are.
  kGeneral,      // They may differ.
  kBoth,         // A graph of the first kind, and alternatives for the calls that it refuses.
};

// An input that is one number throughout. Its expressions may use the labels of dynamic dimensions.
struct FilledInput {
  Shape shape;
  Dim value;
};

struct ImportOptions {
  SizeRule size_rule = SizeRule::kAssumeEqual;
  std::map<std::string, Dim::Range> dims;  // --dim: bounds of dynamic dimensions, by label.
  // Dimensions that keep their symbols where the model makes others equal to them.
  std::set<std::string> kept_dims;
  std::map<std::string, Sizes> shapes;  // --shape: shapes of inputs. A size of -1 stays open.
  Weights bound;                        // --bind: inputs that become constants.
  std::set<std::string> fed;            // --feed: inputs whose initializers go unused.
  std::vector<StatePattern> states;     // --state: outputs that are the next call's inputs.
  std::map<std::string, FilledInput> filled;
  std::optional<int64_t> nchwc_block;  // --nchwc-block: channels in a block of that layout.

  // For a strategy that the user gives: which marks the node of this name gets.
  std::function<Marking(const std::string&)> marks;
  // For a strategy that is searched for: marks every node that multiplies or reads a table.
  bool marks_for_search = false;
};

// What the user says about what is to be trained. The globs are over the names of initializers.
struct Freezing {
  std::vector<std::string> frozen;   // --freeze
  std::vector<std::string> trained;  // --train: what would otherwise be taken for a constant.
  // --train-as-exported: accepts a file that shows signs of having lost some of the model.
  bool as_exported = false;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_FRONTEND_IMPORT_OPTIONS_H_
