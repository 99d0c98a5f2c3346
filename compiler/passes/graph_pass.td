// What the definitions of all passes share.
//
// Each description ends with an example. Write its input and its command, and
// `./dev python -m scripts.ir_examples` fills in the output. A test keeps that true.

#ifndef INGOT_PASSES_GRAPH_PASS_TD
#define INGOT_PASSES_GRAPH_PASS_TD

include "mlir/Pass/PassBase.td"

class GraphPass<string name> : PassBase<name, "::ingot::GraphPass">;

defvar kTargetOption = Option<"target", "target", "::ingot::TargetDescription",
                              "::ingot::DefaultTarget()", "What to compile for, such as cuda:sm_90">;

#endif  // INGOT_PASSES_GRAPH_PASS_TD
