#include "compiler/driver/manifest/entry_point.h"

#include "compiler/driver/manifest/step_writer.h"
#include "formats/abi/kernel_abi.h"

namespace ingot {
namespace {

std::vector<manifest::Split> SplitsOf(ShardingAttr sharding) {
  if (!sharding) return {};
  std::vector<manifest::Split> splits;
  for (const SplitAttr split : sharding.getSplits()) {
    splits.push_back({static_cast<uint32_t>(split.getAxis()), split.getStride(), split.getExtent(),
                      static_cast<SubAxisId>(split.getSubAxis())});
  }
  return splits;
}

std::vector<manifest::TensorLayout> LayoutsOf(mlir::func::FuncOp function) {
  const mlir::ArrayAttr notes = kLayoutsAttribute.Of(function);
  if (!notes) return {};
  std::vector<manifest::TensorLayout> layouts;
  for (const LayoutNoteAttr note : notes.getAsRange<LayoutNoteAttr>()) {
    layouts.push_back({note.getKind().str(), note.getLabel().str(), note.getText().str()});
  }
  return layouts;
}

// A CUDA graph holds the addresses of a library's operands. As a state grows, so do small buffers
// such as a mask, and each time that moves those above them the graph is lost.
int64_t DynamicGranule(mlir::func::FuncOp function, const TargetDescription& target) {
  constexpr int64_t kLastsManyTokens = 64 << 10;
  const auto is_state = [&](unsigned argument) {
    return NextOf(function, argument) && !ParameterOf(function, argument);
  };
  return target.has_libraries && llvm::any_of(llvm::seq(function.getNumArguments()), is_state)
             ? kLastsManyTokens
             : kBufferAlignment;
}

}  // namespace

manifest::EntryPoint DescribeEntryPoint(mlir::func::FuncOp function, const Backend& backend,
                                        const KernelSet& kernels, const WeightSections& weights) {
  manifest::EntryPoint entry{.name = function.getName().str()};
  ExpressionTable expressions(entry, DerivedSymbols(function->getParentOfType<mlir::ModuleOp>()));
  expressions.Of(0);  // What a field that is never set refers to.
  BufferTable buffers(entry, expressions, weights, DynamicGranule(function, backend.description()));
  const auto sizes_of = [&](mlir::Value value, ShardingAttr sharding) {
    std::vector<manifest::ExpressionId> sizes;
    for (const Dim& size : sharding ? sharding.getWhole().dims() : ShapeOf(value))
      sizes.push_back(expressions.Of(size));
    return sizes;
  };

  // A body may know tighter bounds than the bundle does, so symbols are met first where they are
  // bound.
  for (const mlir::BlockArgument argument : function.getArguments()) {
    sizes_of(argument, kShardingAttribute.OfArgument(function, argument.getArgNumber()));
  }
  for (const Dim& symbol : InnerSymbols(function)) expressions.DeclareInner(symbol);

  const mlir::ValueRange results = function.front().getTerminator()->getOperands();
  std::vector<bool> is_kept(results.size());
  for (const auto [position, argument] : llvm::enumerate(function.getArguments())) {
    const std::string name = ArgumentName(function, position);
    const std::optional<unsigned> next = NextOf(function, position);
    const ShardingAttr sharding = kShardingAttribute.OfArgument(function, position);
    if (next) is_kept[*next] = true;
    if (const std::optional<unsigned> parameter = ParameterOf(function, position)) {
      buffers.AddParameter(argument, *parameter);
    } else if (next) {
      const uint32_t variable = buffers.NewVariable();
      buffers.Set(argument, buffers.InVariable(variable, argument));
      entry.states.push_back(
          {name, ElementOf(argument), sizes_of(argument, sharding),
           sizes_of(results[*next], kShardingAttribute.OfResult(function, *next)), variable,
           SplitsOf(sharding)});
    } else {
      buffers.AddInput(argument, entry.inputs.size());
      entry.inputs.push_back({name, ElementOf(argument), sizes_of(argument, sharding),
                              buffers.Of(argument), SplitsOf(sharding)});
    }
  }
  if (const auto frozen = kFrozenAttribute.Of(function)) {
    for (const llvm::StringRef name : frozen.getAsValueRange<mlir::StringAttr>()) {
      entry.frozen_inputs.push_back(name.str());
    }
  }

  const auto places =
      StepWriter(entry, expressions, buffers, backend, kernels).WriteEntry(function);
  for (const auto [position, result, place] : llvm::enumerate(results, places)) {
    if (is_kept[position]) continue;
    const ShardingAttr sharding = kShardingAttribute.OfResult(function, position);
    entry.outputs.push_back({ResultName(function, position), ElementOf(result),
                             sizes_of(result, sharding), place, SplitsOf(sharding)});
  }
  for (const Dim& bytes : LiveBytes(function)) {
    entry.peak_live_bytes = expressions.Larger(entry.peak_live_bytes, expressions.Of(bytes));
  }
  entry.layouts = LayoutsOf(function);
  return entry;
}

}  // namespace ingot
