// Builds one entry point of a training bundle, at the end of a copy of the model's graph.

#ifndef INGOT_COMPILER_TRAINING_ENTRY_BUILDER_H_
#define INGOT_COMPILER_TRAINING_ENTRY_BUILDER_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/open_values.h"
#include "formats/manifest/manifest.h"
#include "mlir/IR/IRMapping.h"
#include "ops/model.h"
#include "ops/term.h"

namespace ingot {

// The parameters of all entry points, each known by its role and its name.
class ParameterTable {
 public:
  explicit ParameterTable(std::vector<manifest::Parameter>& parameters) : parameters_(parameters) {}

  // Adds it if it is new.
  unsigned PositionOf(const manifest::Parameter& parameter);

 private:
  std::vector<manifest::Parameter>& parameters_;
  std::map<std::pair<manifest::Parameter::Role, std::string>, unsigned> positions_;
};

class EntryBuilder : public GraphBuilder {
 public:
  using Role = manifest::Parameter::Role;
  struct Named {
    std::string name;
    Value value;
  };

  // The function keeps the model's inputs, and returns nothing so far.
  EntryBuilder(std::string_view name, const Graph& model, ParameterTable& table,
               const OpenValues& open = {});
  // With no model.
  EntryBuilder(std::string_view name, mlir::MLIRContext& context, ParameterTable& table);

  std::string_view name() const { return *mlir::ModuleOp(*graph_.module).getName(); }
  mlir::func::FuncOp function() const { return function_; }
  // What the model returns.
  const std::vector<Named>& model_outputs() const { return model_outputs_; }

  // The inputs that take data, with the samples along axis 0.
  const std::vector<Named>& data_inputs() const { return data_inputs_; }
  const OpenValues& open() const { return open_; }

  // What follows bears this in place of a node's name.
  void Label(std::string_view label) { setLoc(mlir::NameLoc::get(getStringAttr(label))); }

  // These two give the same argument each time that they are asked for a name.
  Term Input(std::string_view name, ElementType type, const Shape& shape = {});
  Term Parameter(const manifest::Parameter& parameter);

  // In the graph and in the model's outputs.
  void Replace(Value old, Value replacement);
  // The same for one of the open values, whose argument it removes.
  void Close(Value argument, Value replacement);
  void Output(std::string_view name, Value value);
  void Update(Value parameter, Value next);

  Graph Finish() &&;

 private:
  void Start(std::string_view name);
  Term AddArgument(std::string_view name, TensorType type);

  mlir::IRMapping copies_;
  Graph graph_;
  mlir::func::FuncOp function_;
  ParameterTable& table_;
  std::vector<Named> model_outputs_;
  std::vector<Named> data_inputs_;
  OpenValues open_;
  std::vector<Named> results_;
  std::map<std::string, Value, std::less<>> inputs_;
  std::map<unsigned, Value> parameters_;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_ENTRY_BUILDER_H_
