// Small graphs for the tests of propagation and of the search.

#ifndef INGOT_COMPILER_PASSES_SHARDING_TEST_GRAPH_H_
#define INGOT_COMPILER_PASSES_SHARDING_TEST_GRAPH_H_

#include <string>

#include "compiler/passes/sharding/layout_text.h"
#include "compiler/passes/sharding/plan.h"
#include "ops/graph_builder.h"
#include "ops/model.h"

namespace ingot::sharding {

class TestGraph {
 public:
  TestGraph() {
    LoadGraphDialects(context_);
    function_ = graph.create<mlir::func::FuncOp>(kPredictFunction, graph.getFunctionType({}, {}));
    graph.setInsertionPointToStart(function_->addEntryBlock());
  }

  // Inputs have the names "input0", "input1", ...
  mlir::Value Input(const Shape& shape) {
    const auto type = TensorType::get(&context_, ElementType::kF32, shape);
    return function_->front().addArgument(type, graph.getLoc());
  }

  // An input that training updates.
  mlir::Value Parameter(const Shape& shape) {
    const mlir::Value input = Input(shape);
    parameters_.push_back(function_->front().getNumArguments() - 1);
    return input;
  }

  mlir::func::FuncOp Return(mlir::ValueRange results) {
    graph.create<mlir::func::ReturnOp>(results);
    UpdateType(*function_);
    for (const auto [position, argument] : llvm::enumerate(parameters_)) {
      kParameterAttribute.SetOnArgument(*function_, argument,
                                        graph.getI64IntegerAttr(static_cast<int64_t>(position)));
    }
    return *function_;
  }

 private:
  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::func::FuncOp> function_;
  std::vector<unsigned> parameters_;

 public:
  GraphBuilder graph{mlir::UnknownLoc::get(&context_), &context_};
};

// "[8, 12/model]"
inline std::string TextOf(const Plan& plan, mlir::Value value) {
  return LayoutText(ShapeOf(value), plan.Find(value)->division.LayoutOf(kResult), plan.mesh());
}

// The tensors that reach a reader in another layout than it needs.
inline int64_t CountReshardings(const Plan& plan) {
  int64_t count = 0;
  for (const Plan::NodeId id : plan.ids()) {
    count += llvm::count_if(plan[id].in, [&](const Plan::Edge& edge) {
      return plan.Wanted(edge) != plan[edge.from].division.LayoutOf(kResult);
    });
  }
  return count;
}

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_TEST_GRAPH_H_
