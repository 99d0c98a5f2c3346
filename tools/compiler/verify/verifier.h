// Compares a model's bundle with the reference evaluator, which runs the graph as it is imported.
//
// If they differ, bisection over the graph's beginnings (graph_cuts.h) finds a node before which
// they agree, and after which they do not. That finds faults of passes and of kernels alike.

#ifndef INGOT_TOOLS_COMPILER_VERIFY_VERIFIER_H_
#define INGOT_TOOLS_COMPILER_VERIFY_VERIFIER_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/driver/compile.h"
#include "tools/command/subcommands.h"
#include "tools/compiler/verify/comparison.h"

namespace ingot {

struct VerifyOptions {
  CompileOptions compile;  // Without an output.
  RunFlags run;            // Without a bundle. For a model with state, each archive is a call.
  Tolerance tolerance;     // The model and the precision decide `coarsest`.
};

struct Fault {
  // Nothing if all nodes agree once the states are plain inputs and outputs.
  std::optional<std::string> node;
  size_t call = 0;
  Difference difference;
};

struct VerifyReport {
  std::string target;
  int64_t devices = 1;  // One device is checked first, and several only if that matches.
  size_t calls = 0;
  // Of the last call, which is the first that differs if any does.
  std::vector<Tensor> inputs;
  std::vector<Difference> outputs;
  std::optional<Fault> fault;
};

Result<VerifyReport> Verify(ModelFile& model, const VerifyOptions& options, Pool& pool);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_VERIFY_VERIFIER_H_
