// Builds a module around a model's nodes, as often as it takes to learn their sizes.
//
// A front end describes the inputs, and supplies a function that expands the nodes with a Builder.
// Where an operator needs two sizes to be equal, the solver narrows bounds or expresses one symbol
// by others. What was built so far then has stale types, so the import starts again.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_GRAPH_IMPORT_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_GRAPH_IMPORT_H_

#include <variant>

#include "compiler/frontend/builder/builder.h"
#include "compiler/frontend/builder/node_marks.h"
#include "compiler/frontend/imported_model.h"

namespace ingot::frontend {

struct FedInput {
  std::string_view name;
  ElementType type;
  // Each is a size, or the name of a symbol.
  std::vector<std::variant<int64_t, std::string>> dims;
};

struct Signature {
  std::vector<FedInput> fed;
  std::map<std::string_view, ElementType> filled;
  std::vector<std::string_view> frozen;       // Those that are bound, or that have an initializer.
  std::map<std::string, std::string> labels;  // Of the symbols that stand for one axis of a label.
  bool shares_symbols = false;                // Whether several dynamic axes have one.
};

// What the graph is for.
struct Purpose {
  Behaviour::Mode mode = Behaviour::Mode::kAsWritten;
  bool has_loss = false;  // Then it has one seed for all nodes, and open values.
  bool has_unbiased_variance = false;
  // The initializers whose values may change, each of which is one `weight`, however small.
  std::set<std::string> variables;
  // Those of them that batch norm is to update. Their next values follow the model's outputs.
  std::set<std::string> statistics;
};

struct NamedValue {
  std::string name;
  Value value;
};

// The fed inputs, the bound ones, and the variables of the Purpose.
using GraphInputs = std::map<std::string_view, Value>;

// One graph of a model, as a front end describes it.
struct GraphSource {
  Signature signature;
  // The value of one of the Purpose's variables.
  std::function<HostTensor(const std::string& name)> initializer;
  // Gives the outputs.
  std::function<std::vector<NamedValue>(const GraphInputs&, Builder&)> expand_nodes;
};

// What all graphs of one import share.
struct ImportContext {
  mlir::MLIRContext& mlir;
  NodeMarks marks;
  std::map<std::string, Labels> labels;  // See ImportedModel.
};

// `solver` has the signature's symbols.
StepGraph BuildGraph(const GraphSource& source, const ImportOptions& options,
                     const Purpose& purpose, DimSolver& solver, ImportContext& context);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_GRAPH_IMPORT_H_
