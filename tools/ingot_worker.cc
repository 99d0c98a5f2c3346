// A worker of the compile pool: turns kernels into object files until the compiler lets it go.

#include <cstdio>

#include "compiler/driver/kernel_request.h"
#include "compiler/pool/serve.h"

int main() {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  ingot::cpu::PrepareContext(context);
  const ingot::Status status =
      ingot::ServeJobs([&](std::string_view request) { return ingot::FulfilRequest(request, context); });
  if (!status.ok()) std::fprintf(stderr, "ingot-worker: %s\n", status.message().c_str());
  return static_cast<int>(status.code());
}
