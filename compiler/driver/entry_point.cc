#include "compiler/driver/entry_point.h"

#include "compiler/driver/step_writer.h"

namespace ingot {

manifest::EntryPoint DescribeEntryPoint(mlir::func::FuncOp function, const Backend& backend,
                                        const KernelSet& kernels, const WeightSections& weights) {
  manifest::EntryPoint entry{.name = function.getName().str()};
  ExpressionTable expressions(entry);
  const manifest::ExpressionId zero =
      expressions.Of(0);  // What a field that is never set refers to.
  BufferTable buffers(entry, expressions, weights);
  const auto sizes_of = [&](mlir::Value value) {
    std::vector<manifest::ExpressionId> sizes;
    for (const Dim& size : ShapeOf(value)) sizes.push_back(expressions.Of(size));
    return sizes;
  };

  // A body may know tighter bounds than the bundle does, so symbols are met first where they are
  // bound.
  for (const mlir::Value argument : function.getArguments()) sizes_of(argument);
  for (const Dim& symbol : InnerSymbols(function)) expressions.DeclareInner(symbol);

  const mlir::ValueRange results = function.front().getTerminator()->getOperands();
  std::vector<bool> is_kept(results.size());
  for (const auto [position, argument] : llvm::enumerate(function.getArguments())) {
    const std::string name = ArgumentName(function, position);
    const std::optional<unsigned> next = NextOf(function, position);
    if (next) is_kept[*next] = true;
    if (const std::optional<unsigned> parameter = ParameterOf(function, position)) {
      buffers.AddParameter(argument, *parameter);
    } else if (next) {
      const uint32_t variable = buffers.NewVariable();
      buffers.Set(argument, buffers.InVariable(variable, argument));
      entry.states.push_back(
          {name, ElementOf(argument), sizes_of(argument), sizes_of(results[*next]), variable});
    } else {
      buffers.AddInput(argument, entry.inputs.size());
      entry.inputs.push_back({name, ElementOf(argument), sizes_of(argument), buffers.Of(argument)});
    }
  }
  if (const auto frozen = function->getAttrOfType<mlir::ArrayAttr>(kFrozenAttribute)) {
    for (const llvm::StringRef name : frozen.getAsValueRange<mlir::StringAttr>()) {
      entry.frozen_inputs.push_back(name.str());
    }
  }

  const auto places =
      StepWriter(entry, expressions, buffers, backend, kernels).Write(function, zero);
  for (const auto [position, result, place] : llvm::enumerate(results, places)) {
    if (is_kept[position]) continue;
    entry.outputs.push_back(
        {ResultName(function, position), ElementOf(result), sizes_of(result), place});
  }
  for (const Dim& bytes : LiveBytes(function)) {
    entry.peak_live_bytes = expressions.Larger(entry.peak_live_bytes, expressions.Of(bytes));
  }
  return entry;
}

}  // namespace ingot
