// The operators, a table for each family. One of another domain than ONNX's own has the domain
// before its name: "com.microsoft.Attention".
//
// To add an operator, write a function that expands it into graph operations, enter it in its
// family's table, and run scripts/operator_table.py to list it in the manual.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_OPERATORS_H_
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_OPERATORS_H_

#include <map>
#include <string_view>
#include <vector>

#include "compiler/frontend/builder/builder.h"
#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/onnx/node.h"

namespace ingot::frontend::onnx {

// A node's results. It is an error for the model to name one that is left out.
struct Outputs {
  Outputs(Value tensor) : operands{tensor} {}
  Outputs(const Values& tensors) : operands(tensors.begin(), tensors.end()) {}
  Outputs(std::vector<Operand> operands) : operands(std::move(operands)) {}

  std::vector<Operand> operands;
  // These two serve rank_doubts.h. The first holds if axes of 1 in input 0 make no difference.
  bool ignores_rank = false;
  Shape squeezed_if_one;  // The result's sizes, if it lacks each axis that is 1.
};

using Expander = Outputs (*)(const Node& node, Builder& graph);
using OperatorTable = std::map<std::string_view, Expander>;

OperatorTable AttentionOperators();
OperatorTable BlockedOperators();
OperatorTable ControlOperators();
OperatorTable ElementwiseOperators();
OperatorTable ExpertOperators();
OperatorTable FeatureOperators();
OperatorTable FusedOperators();
OperatorTable GreedyOperators();
OperatorTable GroupedAttentionOperators();
OperatorTable IndexingOperators();
OperatorTable LegacyOperators();
OperatorTable LinearModelOperators();
OperatorTable MatrixOperators();
OperatorTable NgramOperators();
OperatorTable NormalizationOperators();
OperatorTable PackingOperators();
OperatorTable PartitionOperators();
OperatorTable PoolOperators();
OperatorTable QuantizationOperators();
OperatorTable QuantizedMatmulOperators();
OperatorTable RandomOperators();
OperatorTable RecurrentOperators();
OperatorTable ReductionOperators();
OperatorTable ResizeOperators();
OperatorTable SamplingOperators();
OperatorTable SelectionOperators();
OperatorTable SequenceOperators();
OperatorTable ShapeOperators();
OperatorTable SignalOperators();
OperatorTable StateSpaceOperators();
OperatorTable TrainingOperators();
OperatorTable TreeOperators();
OperatorTable VendorAttentionOperators();
OperatorTable WindowOperators();

// All of the above.
const OperatorTable& AllOperators();

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_OPERATORS_H_
