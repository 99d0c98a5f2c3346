#include "compiler/training/independent_samples.h"

#include "compiler/training/batch_dependence.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

// A seed for random numbers is a scalar argument, so it fails here as a state does.
bool TakesOnlyBatches(FuncOp function) {
  const auto is_batch = [&](mlir::BlockArgument input) {
    return !NextOf(function, input.getArgNumber()) && RankOf(input) > 0 &&
           ShapeOf(input)[0].AsSymbol() != nullptr;
  };
  return function.getNumArguments() > 0 && llvm::all_of(function.getArguments(), is_batch);
}

bool Mentions(Dims sizes, const Dim& batch) {
  return llvm::any_of(sizes, [&](const Dim& size) { return size.DependsOn(batch); });
}

bool HasBatchOnlyFirst(Value value, const Dim& batch) {
  const Dims shape = ShapeOf(value);
  return !shape.empty() && shape[0] == batch && !Mentions(shape.subspan(1), batch);
}

// The general graph has a symbol for axis 0 of each input, and binds further ones where they meet.
void EquateBatches(FuncOp function, const Dim& batch) {
  std::map<std::string, Dim> values;
  const auto value_of = [&](const Dim::Atom& symbol) {
    const auto found = values.find(symbol.name);
    return found != values.end() ? std::optional(found->second) : std::nullopt;
  };
  for (const Value input : function.getArguments()) {
    values[ShapeOf(input)[0].AsSymbol()->name] = batch;
  }
  for (LetOp let : llvm::make_early_inc_range(function.getOps<LetOp>())) {
    const Dim value = let.getValues()[0].Substitute(value_of);
    if (let.getValues().size() != 1 || !value.DependsOn(batch)) continue;
    values[let.getSymbols()[0].AsSymbol()->name] = value;
    let.erase();
  }
  if (values.size() > 1) SubstituteSymbols(function->getParentOp(), value_of);
}

Value WithoutViews(Value value) {
  while (mlir::isa_and_present<BroadcastOp, ReshapeOp>(value.getDefiningOp())) {
    value = value.getDefiningOp()->getOperand(0);
  }
  return value;
}

// The general graph broadcasts an axis of size m to size n by reading it at min(iota(n), m - 1).
bool RepeatsNothing(GatherOp gather, const Dim& batch) {
  if (gather.getIndices().size() != 1 || gather.getType() != gather.getInput().getType() ||
      ShapeOf(gather)[gather.getAxis()] != batch) {
    return false;
  }
  MapOp least = DefiningMap(gather.getIndices()[0], Fn::kMin);
  if (!least || !least.getOperand(0).getDefiningOp<IotaOp>()) return false;
  auto last = WithoutViews(least.getOperand(1)).getDefiningOp<DimOp>();
  return last && last.getValue()[0] == batch - 1;
}

void RemoveIdleOperations(FuncOp function, const Dim& batch) {
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(function.front()))) {
    if (auto gather = mlir::dyn_cast<GatherOp>(op); gather && RepeatsNothing(gather, batch)) {
      gather.replaceAllUsesWith(gather.getInput());
    }
    // A requirement may refuse a call, and changes no result.
    if (mlir::isa<RequireOp>(op) || mlir::isOpTriviallyDead(&op)) op.erase();
  }
}

// The batch's size may shape a tensor, and nothing more. It must not place a slice or count a loop,
// and no branch or loop may see it.
bool ReadsBatchSize(FuncOp function, const Dim& batch) {
  const auto is_batch_size = [&](mlir::NamedAttribute attribute) {
    const auto sizes = mlir::dyn_cast<DimsAttr>(attribute.getValue());
    return sizes && Mentions(sizes.dims(), batch);
  };
  bool reads = false;
  function.walk([&](Operation* op) { reads |= llvm::any_of(op->getAttrs(), is_batch_size); });
  for (const FuncOp callee : RunningFunctions(function->getParentOfType<mlir::ModuleOp>())) {
    reads |= callee != function && Mentions(SymbolsIn(callee), batch);
  }
  return reads;
}

bool KeepsSamplesApart(const Graph& graph) {
  std::vector<manifest::Parameter> none;
  ParameterTable parameters(none);
  EntryBuilder copy(kPredictFunction, graph, parameters);
  FuncOp function = copy.function();
  auto end = copy.create<mlir::func::ReturnOp>(llvm::map_to_vector(
      copy.model_outputs(), [](const EntryBuilder::Named& output) { return output.value; }));

  const Dim batch = ShapeOf(function.getArgument(0))[0];
  EquateBatches(function, batch);
  RemoveIdleOperations(function, batch);
  const llvm::SmallVector<Value> outputs(end.getOperands());
  const auto is_batch = [&](Value value) { return HasBatchOnlyFirst(value, batch); };
  if (!llvm::all_of(function.getArguments(), is_batch) || !llvm::all_of(outputs, is_batch) ||
      ReadsBatchSize(function, batch)) {
    return false;
  }
  const BatchDependence dependence(copy, batch, outputs);
  return llvm::all_of(outputs, [&](Value output) {
    const Dependence own = dependence.Of(output);
    return own.kind == Dependence::Kind::kSample && own.samples == SampleAxis();
  });
}

}  // namespace

bool HasIndependentSamples(llvm::ArrayRef<Graph> graphs) {
  const auto takes_batches = [](const Graph& graph) { return TakesOnlyBatches(graph.predict()); };
  if (!llvm::all_of(graphs, takes_batches)) return false;
  const auto batch_of = [](Value input) { return ShapeOf(input)[0]; };
  return llvm::all_equal(llvm::map_range(graphs.front().predict().getArguments(), batch_of)) &&
         llvm::all_of(graphs, KeepsSamplesApart);
}

}  // namespace ingot
