// The passes that divide a graph among ranks.

include "compiler/passes/graph_pass.td"

def Shard : GraphPass<"shard"> {
  let summary = "Turns a graph into the program that each rank runs";
  let description = [{
    Propagates the strategy's shardings through the graph, rebuilds each operation on one rank's
    shards, and adds the collectives. The compiler hands the pass its strategy as an object; the
    options give one as text. With one rank, the pass only removes the `mark` operations.

    This example is tensor parallelism: both factors are sharded along the axis that is summed over.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[8, 6]> {ingot.name = "x"},
                       %w: !ingot.tensor<f32[6, 4]> {ingot.name = "w"})
        -> !ingot.tensor<f32[8, 4]> {
      %0 = ingot.dot %x, %w : (f32[8, 6], f32[6, 4]) -> f32[8, 4] loc("fc")
      return %0 : !ingot.tensor<f32[8, 4]>
    }
    ```

    `ingot-opt --shard="mesh=model=2 inputs=x[1,model],w[model,1]" | grep -E "dot|collective"` gives:

    ```mlir
    %0 = ingot.dot %arg0, %arg1 : (f32[8, 3], f32[3, 4]) -> f32[8, 4]
    %1 = ingot.collective all_reduce %0 over [0] {cause = "'fc' gives f32[8, 4] as partial sums over model, and the end of the call takes f32[8, 4]"} : (f32[8, 4]) -> f32[8, 4]
    ```
  }];
  let options = [
    Option<"mesh", "mesh", "std::string", "",
           "The mesh, such as data=2,model=4">,
    ListOption<"inputs", "inputs", "std::string",
               "Inputs, with the axis of the mesh that splits each of their axes: x[data,1]">,
    Option<"search", "search", "bool", "false",
           "Searches for a strategy, as --parallel auto does">,
    kTargetOption,
  ];
}

def BucketCollectives : GraphPass<"bucket-collectives"> {
  let summary = "Sends small all-reduces together";
  let description = [{
    Each all-reduce costs a round trip however little it carries, so small ones travel as one
    tensor.

    ```mlir
    func.func @predict(%a: !ingot.tensor<f32[3]>, %b: !ingot.tensor<f32[5]>)
        -> (!ingot.tensor<f32[3]>, !ingot.tensor<f32[5]>) {
      %0 = ingot.collective all_reduce %a over [0] {cause = ""} : (f32[3]) -> f32[3]
      %1 = ingot.collective all_reduce %b over [0] {cause = ""} : (f32[5]) -> f32[5]
      return %0, %1 : !ingot.tensor<f32[3]>, !ingot.tensor<f32[5]>
    }
    ```

    `ingot-opt --bucket-collectives` gives:

    ```mlir
    func.func @predict(%arg0: f32[3], %arg1: f32[5]) -> (f32[3], f32[5]) {
      %0 = ingot.concat %arg0, %arg1 along 0 : (f32[3], f32[5]) -> f32[8]
      %1 = ingot.collective all_reduce %0 over [0] {cause = "a bucket of 2; in the first, "} : (f32[8]) -> f32[8]
      %2 = ingot.slice %1 from <[0]> by [1] : (f32[8]) -> f32[3]
      %3 = ingot.slice %1 from <[3]> by [1] : (f32[8]) -> f32[5]
      return %2, %3 : f32[3], f32[5]
    }
    ```
  }];
}
