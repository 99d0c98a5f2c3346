// All passes, by folder, in the order in which the pipeline runs them.

include "compiler/passes/generation/passes.td"
include "compiler/passes/simplify/passes.td"
include "compiler/passes/layout/passes.td"
include "compiler/passes/precision/passes.td"
include "compiler/passes/quantized/passes.td"
include "compiler/passes/attention/passes.td"
include "compiler/passes/autodiff/passes.td"
include "compiler/passes/sharding/passes.td"
include "compiler/passes/lowering/passes.td"
include "compiler/passes/fusion/passes.td"
include "compiler/passes/schedule/passes.td"
