// Attributes that carry meaning between passes. attribute_keys.h says where each one stands.

include "ops/dialect.td"

class IngotAttr<string name, string word> : AttrDef<IngotDialect, name> {
  let mnemonic = word;
  let assemblyFormat = "`<` struct(params) `>`";
}

def SplitAttr : IngotAttr<"Split", "split"> {
  let summary = "One sub-axis of the mesh, dividing one axis of a tensor";
  let description = [{
    The tensor's axis is seen as [outer, extent, stride], and the middle part is divided. An extent
    of 0 stands for a dynamic one.
  }];
  let parameters = (ins "int64_t":$axis, "int64_t":$stride, "int64_t":$extent, "int64_t":$sub_axis);
}

def ShardingAttr : IngotAttr<"Sharding", "sharding"> {
  let summary = "The shape of a whole tensor, and the splits that leave each rank its shard";
  let parameters = (ins "DimsAttr":$whole, ArrayRefParameter<"SplitAttr">:$splits);
  let assemblyFormat = "`<` $whole `by` $splits `>`";
}

def LayoutNoteAttr : IngotAttr<"LayoutNote", "layout_note"> {
  let summary = "A line of `ingot inspect` on how one tensor is sharded";
  let parameters = (ins "mlir::StringAttr":$kind, "mlir::StringAttr":$label,
                        "mlir::StringAttr":$text);
  let assemblyFormat = "`<` params `>`";
}

def BufferAttr : IngotAttr<"Buffer", "buffer"> {
  let summary = "The place of a result in the memory plan";
  let description = [{
    `first` and `last` are the numbers of the launch that writes it and of the last one that reads
    it. `above` has the numbers of the buffers that lie just below it in the arena.
  }];
  let parameters = (ins "int64_t":$first, "int64_t":$last, "mlir::DenseI64ArrayAttr":$above);
  let assemblyFormat = "`<` $first `to` $last `above` $above `>`";
}

def BlockingAttr : IngotAttr<"Blocking", "blocking"> {
  let summary = "The limits on a CPU matmul's cache blocks that `--autotune` has chosen";
  let parameters = (ins "int64_t":$depth, "int64_t":$rows, "int64_t":$tiles, "bool":$prefetch);
}
