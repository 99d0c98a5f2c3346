// What a rank's program says of its layouts: to the runtime in attributes, and to people in words.

#ifndef INGOT_COMPILER_PASSES_SHARDING_LAYOUT_RECORD_H_
#define INGOT_COMPILER_PASSES_SHARDING_LAYOUT_RECORD_H_

#include <map>
#include <set>
#include <string>
#include <utility>

#include "compiler/passes/sharding/layout.h"
#include "ops/model.h"

namespace ingot::sharding {

// It is told of the tensors while they still have their whole shapes.
class LayoutRecord {
 public:
  LayoutRecord(mlir::func::FuncOp function, const Mesh& mesh) : function_(function), mesh_(mesh) {}

  void Argument(unsigned position, const Layout& layout);
  void Result(unsigned position, const Layout& layout, bool is_output);
  void Weight(WeightOp weight, const Layout& layout);
  // The sub-axes `summed` hold terms of the result.
  void Operation(mlir::Operation* op, const Layout& layout, SubAxisSet summed);
  // Sets kLayoutsAttribute.
  void Finish();

  // Why `value` has to travel.
  std::string Cause(mlir::Value value, const Layout& from, SubAxisSet summed,
                    mlir::Operation* reader, const Layout& to) const;

 private:
  std::string Text(mlir::Value whole, const Layout& layout, SubAxisSet summed = 0) const;
  void Describe(const std::string& kind, const std::string& name, const std::string& text,
                bool replaces = false);

  mlir::func::FuncOp function_;
  const Mesh& mesh_;
  std::vector<mlir::Attribute> notes_;
  std::map<std::pair<std::string, std::string>, size_t> places_;  // In those, by kind and name.
  std::set<std::string> heavy_;  // The nodes that an anchor has described.
};

std::string CauseOfCombining(mlir::Operation* op);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_LAYOUT_RECORD_H_
