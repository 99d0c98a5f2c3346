// A worker of the compile pool: turns kernels into object files until the compiler lets it go.
// With the argument `mlir`, `assembly` or `cuda` it stops at that stage, and answers with text.

#include <cstdio>
#include <string_view>

#include "compiler/driver/kernels/kernel_request.h"
#include "compiler/pool/serve.h"

int main(int argc, char** argv) {
  using ingot::cpu::Output;
  Output output = Output::kObject;
  if (argc > 1) output = std::string_view(argv[1]) == "mlir" ? Output::kMlir : Output::kAssembly;

  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  ingot::cpu::PrepareContext(context);
  const ingot::Status status = ingot::ServeJobs(
      [&](std::string_view request) { return ingot::FulfilRequest(request, context, output); });
  if (!status.ok()) std::fprintf(stderr, "ingot-worker: %s\n", status.message().c_str());
  return static_cast<int>(status.code());
}
