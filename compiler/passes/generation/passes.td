// The passes that turn a decoder's graph for one token into that of a generation bundle.

include "compiler/passes/graph_pass.td"

def FoldPositions : GraphPass<"fold-positions"> {
  let summary = "Replaces arithmetic on sizes and positions by its result";
  let description = [{
    Exporters compute a token's position and its mask in many ways. This pass works out each element
    of an integer or boolean tensor as an expression of the sizes and of its own index. Where that is
    the same for all elements, it takes the tensor's place. So the causal mask of a sequence's last
    token becomes true throughout, and the sum of a mask of ones becomes a size.

    ```mlir
    func.func @predict(%cache: !ingot.tensor<f32[past]>) -> !ingot.tensor<bool[past + 1]> {
      %keys = ingot.iota : i64[past + 1]
      %0 = ingot.dim <[past]> : i64[]
      %1 = ingot.reshape %0 : (i64[]) -> i64[1]
      %query = ingot.broadcast %1 : (i64[1]) -> i64[past + 1]
      %mask = ingot.map less_equal %keys, %query : (i64[past + 1], i64[past + 1]) -> bool[past + 1]
      return %mask : !ingot.tensor<bool[past + 1]>
    }
    ```

    `ingot-opt --fold-positions` gives:

    ```mlir
    func.func @predict(%arg0: f32[past]) -> bool[past + 1] {
      %0 = ingot.constant(array<i64: 1>) : bool[]
      %1 = ingot.reshape %0 : (bool[]) -> bool[1]
      %2 = ingot.broadcast %1 : (bool[1]) -> bool[past + 1]
      return %2 : bool[past + 1]
    }
    ```
  }];
}

def BatchTokens : GraphPass<"batch-tokens"> {
  let summary = "Runs a decoder's graph for one token on a flat run of tokens, with a paged KV cache";
  let description = [{
    The graph takes one token, and states that each grow by one position. It returns the token's
    logits first. The pass gives it the inputs of `generation_abi.h`, by these rules:

    1. The length of the cache becomes each token's position.
    2. What depends on a token or its position gains a leading axis of tokens, as under JAX's `vmap`.
       No operation mixes that axis, so a token's result cannot depend on its neighbours.
    3. Each state becomes a pool of blocks. A `scatter` writes the new tokens, and a `gather` by the
       block table lays the caches of all sequences end to end.
    4. In an attention, tokens become rows, each with the range of keys that is its own.
    5. What no cache needs is computed only for the tokens whose logits are wanted.

    ```mlir
    func.func @predict(%token: !ingot.tensor<i64[1]>, %cache: !ingot.tensor<f32[2, past, 8]> {ingot.next = 1})
        -> (!ingot.tensor<f32[2, 1, 8]>, !ingot.tensor<f32[2, past + 1, 8]>) {
      %0 = ingot.weight "embeddings" : f32[100, 16]
      %1 = ingot.gather %0[%token] from 0 : (f32[100, 16], i64[1]) -> f32[1, 16]
      %x = ingot.reshape %1 : (f32[1, 16]) -> f32[2, 1, 8]
      %all = ingot.concat %cache, %x along 1 : (f32[2, past, 8], f32[2, 1, 8]) -> f32[2, past + 1, 8]
      %y = ingot.attention output(%x, %all, %all) guard none
          : (f32[2, 1, 8], f32[2, past + 1, 8], f32[2, past + 1, 8]) -> f32[2, 1, 8] {
      ^bb0(%product: !ingot.tensor<f32[]>):
        %one = ingot.constant(array<f64: 1.0>) : f32[]
        ingot.yield %product, %one : f32[], f32[]
      }
      return %y, %all : !ingot.tensor<f32[2, 1, 8]>, !ingot.tensor<f32[2, past + 1, 8]>
    }
    ```

    `ingot-opt --batch-tokens | grep -E "scatter|attention" | sed 's/ : .* -> / : /'` gives:

    ```mlir
    %23 = ingot.scatter %12 into %arg6[%14, %17, %20, %22] from 0 : f32[blocks<1:16777216>, 2, 8, 64]
    %46 = ingot.attention output(%35, %26, %26, %42, %45) guard none {paged, ranged} : f32[2, outputs, 1, 8] {
    ```
  }];
  let options = [
    Option<"cache", "cache", "std::string", "",
           "f32, f16 or int8. Without it, each cache keeps its type">,
  ];
}
