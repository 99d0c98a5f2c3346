#include "compiler/driver/manifest/entry_point.h"

#include "compiler/driver/manifest/step_writer.h"

namespace ingot {
namespace {

std::vector<manifest::Cut> CutsOf(mlir::DictionaryAttr port) {
  const auto attribute = port ? port.getAs<mlir::DenseI64ArrayAttr>(kCutsAttribute) : nullptr;
  std::vector<manifest::Cut> cuts;
  for (int64_t i = 0; attribute && i < attribute.size(); i += 4) {
    cuts.push_back({static_cast<uint32_t>(attribute[i]), attribute[i + 1], attribute[i + 2],
                    static_cast<DigitId>(attribute[i + 3])});
  }
  return cuts;
}

std::vector<manifest::TensorLayout> LayoutsOf(mlir::func::FuncOp function) {
  const auto texts = function->getAttrOfType<mlir::ArrayAttr>(kLayoutsAttribute);
  const auto text = [&](size_t i) { return mlir::cast<mlir::StringAttr>(texts[i]).str(); };
  std::vector<manifest::TensorLayout> layouts;
  for (size_t i = 0; texts && i < texts.size(); i += 3) {
    layouts.push_back({text(i), text(i + 1), text(i + 2)});
  }
  return layouts;
}

}  // namespace

manifest::EntryPoint DescribeEntryPoint(mlir::func::FuncOp function, const Backend& backend,
                                        const KernelSet& kernels, const WeightSections& weights) {
  manifest::EntryPoint entry{.name = function.getName().str()};
  ExpressionTable expressions(entry, DerivedSymbols(function->getParentOfType<mlir::ModuleOp>()));
  const manifest::ExpressionId zero =
      expressions.Of(0);  // What a field that is never set refers to.
  BufferTable buffers(entry, expressions, weights);
  const auto sizes_of = [&](mlir::Value value, mlir::DictionaryAttr port) {
    const DimsAttr whole = port ? port.getAs<DimsAttr>(kWholeAttribute) : nullptr;
    std::vector<manifest::ExpressionId> sizes;
    for (const Dim& size : whole ? whole.dims() : ShapeOf(value))
      sizes.push_back(expressions.Of(size));
    return sizes;
  };

  // A body may know tighter bounds than the bundle does, so symbols are met first where they are
  // bound.
  for (const mlir::BlockArgument argument : function.getArguments()) {
    sizes_of(argument, function.getArgAttrDict(argument.getArgNumber()));
  }
  for (const Dim& symbol : InnerSymbols(function)) expressions.DeclareInner(symbol);

  const mlir::ValueRange results = function.front().getTerminator()->getOperands();
  std::vector<bool> is_kept(results.size());
  for (const auto [position, argument] : llvm::enumerate(function.getArguments())) {
    const std::string name = ArgumentName(function, position);
    const std::optional<unsigned> next = NextOf(function, position);
    const mlir::DictionaryAttr port = function.getArgAttrDict(position);
    if (next) is_kept[*next] = true;
    if (const std::optional<unsigned> parameter = ParameterOf(function, position)) {
      buffers.AddParameter(argument, *parameter);
    } else if (next) {
      const uint32_t variable = buffers.NewVariable();
      buffers.Set(argument, buffers.InVariable(variable, argument));
      entry.states.push_back({name, ElementOf(argument), sizes_of(argument, port),
                              sizes_of(results[*next], function.getResultAttrDict(*next)), variable,
                              CutsOf(port)});
    } else {
      buffers.AddInput(argument, entry.inputs.size());
      entry.inputs.push_back({name, ElementOf(argument), sizes_of(argument, port),
                              buffers.Of(argument), CutsOf(port)});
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
    const mlir::DictionaryAttr port = function.getResultAttrDict(position);
    entry.outputs.push_back({ResultName(function, position), ElementOf(result),
                             sizes_of(result, port), place, CutsOf(port)});
  }
  for (const Dim& bytes : LiveBytes(function)) {
    entry.peak_live_bytes = expressions.Larger(entry.peak_live_bytes, expressions.Of(bytes));
  }
  entry.layouts = LayoutsOf(function);
  return entry;
}

}  // namespace ingot
