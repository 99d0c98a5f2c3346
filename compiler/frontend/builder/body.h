// Builds the function that a branch or a loop calls.
//
// What its operators reveal about sizes holds only if it runs. So it has a solver of its own, and
// starts by checking what that has learned.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_BODY_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_BODY_H_

#include <optional>
#include <string>

#include "compiler/frontend/builder/builder.h"
#include "mlir/IR/IRMapping.h"
#include "ops/model.h"

namespace ingot::frontend {

class Body final : public Builder {
 public:
  // A loop has one counter, and a branch none.
  Body(Builder& outer, const std::string& name, Shape counter = {});

  mlir::func::FuncOp function() const { return function_; }
  // What the caller passes for each argument.
  const Values& operands() const { return operands_; }

  // Constants and shapes are built again inside, where they can fold. All else is an argument.
  Value Capture(Value value) override;
  Shape counters() override { return Inside(Join({outer_.counters(), counter_})); }
  // An argument of `shape` for the caller's `operand`, by default the last.
  Value Argument(Value operand, const Shape& shape, std::optional<unsigned> position = {});

  // Sizes as the body knows them, and as the caller does if it can.
  Shape Inside(Dims dims);
  std::optional<Dim> Outside(const Dim& dim);

  void Return(const Values& results);

 private:
  Value Bring(Value value);

  Builder& outer_;
  Shape counter_;
  mlir::func::FuncOp function_;
  Values operands_;
  mlir::IRMapping captured_;
};

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_BODY_H_
