// Every family of operations.

include "ops/assembly_ops.td"
include "ops/control_ops.td"
include "ops/gradient_op.td"
include "ops/map_ops.td"
include "ops/matrix_ops.td"
include "ops/placement_ops.td"
include "ops/reduction_ops.td"
include "ops/sharding_ops.td"
include "ops/source_ops.td"
include "ops/structure_ops.td"
include "ops/view_ops.td"
include "ops/window_ops.td"
