#include "compiler/training/entry_builder.h"

#include "formats/manifest/training_abi.h"

namespace ingot {

unsigned ParameterTable::PositionOf(const manifest::Parameter& parameter) {
  const auto [entry, is_new] =
      positions_.try_emplace({parameter.role, parameter.name}, parameters_.size());
  if (is_new) parameters_.push_back(parameter);
  return entry->second;
}

EntryBuilder::EntryBuilder(std::string_view name, const Graph& model, ParameterTable& table,
                           const OpenValues& open)
    : GraphBuilder(mlir::ModuleOp(*model.module).getLoc(),
                   mlir::ModuleOp(*model.module).getContext()),
      graph_{mlir::cast<mlir::ModuleOp>(mlir::ModuleOp(*model.module)->clone(copies_)),
             model.weights},
      function_(graph_.module->lookupSymbol<mlir::func::FuncOp>(kPredictFunction)),
      table_(table) {
  mlir::Operation* end = function_.front().getTerminator();
  for (const auto [position, output] : llvm::enumerate(end->getOperands())) {
    model_outputs_.push_back({ResultName(function_, position), output});
  }
  end->erase();
  for (const auto& [mean, variance, count] : open.normalizations) {
    open_.normalizations.push_back(
        {copies_.lookup(mean), copies_.lookup(variance), copies_.lookup(count)});
  }
  for (const Value draw : open.draws) open_.draws.push_back(copies_.lookup(draw));
  for (const mlir::BlockArgument argument : function_.getArguments()) {
    const auto input = kNameAttribute.OfArgument(function_, argument.getArgNumber());
    if (!input || input.getValue().starts_with(training::kPrefix) || RankOf(argument) == 0)
      continue;
    data_inputs_.push_back({input.str(), argument});
  }
  Start(name);
}

EntryBuilder::EntryBuilder(std::string_view name, mlir::MLIRContext& context, ParameterTable& table)
    : GraphBuilder(mlir::UnknownLoc::get(&context), &context),
      graph_{mlir::ModuleOp::create(getLoc())},
      table_(table) {
  setInsertionPointToEnd(graph_.module->getBody());
  function_ = create<mlir::func::FuncOp>(kPredictFunction, getFunctionType({}, {}));
  function_.addEntryBlock();
  Start(name);
}

void EntryBuilder::Start(std::string_view name) {
  graph_.module->setName(name);
  setInsertionPointToEnd(&function_.front());
}

Term EntryBuilder::AddArgument(std::string_view name, TensorType type) {
  const unsigned position = function_.getNumArguments();
  const auto attributes = PortNamed(name, getContext());
  std::ignore = function_.insertArgument(position, type, attributes, getLoc());
  return {*this, function_.getArgument(position)};
}

Term EntryBuilder::Input(std::string_view name, ElementType type, const Shape& shape) {
  Value& input = inputs_[std::string(name)];
  if (!input) input = AddArgument(name, TensorType::get(getContext(), type, shape));
  return {*this, input};
}

Term EntryBuilder::Parameter(const manifest::Parameter& parameter) {
  const unsigned position = table_.PositionOf(parameter);
  Value& argument = parameters_[position];
  if (!argument) {
    const Shape shape(parameter.shape.begin(), parameter.shape.end());
    argument = AddArgument(parameter.name, TensorType::get(getContext(), parameter.type, shape));
    kParameterAttribute.SetOnArgument(function_, function_.getNumArguments() - 1,
                                      getI64IntegerAttr(position));
  }
  return {*this, argument};
}

void EntryBuilder::Replace(Value old, Value replacement) {
  old.replaceAllUsesWith(replacement);
  for (Named& output : model_outputs_) {
    if (output.value == old) output.value = replacement;
  }
}

void EntryBuilder::Close(Value argument, Value replacement) {
  Replace(argument, replacement);
  std::ignore = function_.eraseArgument(mlir::cast<mlir::BlockArgument>(argument).getArgNumber());
}

void EntryBuilder::Output(std::string_view name, Value value) {
  results_.push_back({std::string(name), value});
}

void EntryBuilder::Update(Value parameter, Value next) {
  const unsigned argument = mlir::cast<mlir::BlockArgument>(parameter).getArgNumber();
  SetNext(function_, argument, results_.size());
  Output(ArgumentName(function_, argument), next);
}

Graph EntryBuilder::Finish() && {
  llvm::SmallVector<mlir::DictionaryAttr> names;
  llvm::SmallVector<Value> values;
  for (const auto& [name, value] : results_) {
    names.push_back(PortNamed(name, getContext()));
    values.push_back(value);
  }
  create<mlir::func::ReturnOp>(values);
  function_.removeResAttrsAttr();
  UpdateType(function_);
  function_.setAllResultAttrs(names);
  return std::move(graph_);
}

}  // namespace ingot
