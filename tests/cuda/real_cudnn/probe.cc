// Asks the real cuDNN, with no GPU, to plan each call of a bundle for an H100.
//
//   probe BUNDLE [NAME=SIZE...] [then NAME=SIZE...]
//
// It prints a line for each distinct call: its kind, and then either "planned" with the engine's
// rank, its workspace, the seconds that planning took, and "dynamic" or "static" for its shapes, or
// "declined" with the reason.

#include <chrono>
#include <cstdio>
#include <set>

#include "formats/bundle/bundle.h"
#include "formats/manifest/expression.h"
#include "runtime/cuda/libraries/cudnn/planner.h"

namespace ingot::cuda {
namespace {

constexpr uint64_t kMemoryBytes = uint64_t{80} << 30;
// Those of the SXM5 part, in cuDNN's own terms.
constexpr std::string_view kProperties = R"({
  "deviceVer": 900, "deviceName": "NVIDIA H100 80GB HBM3", "multiProcessorCount": 132, "smCountOrigin": 0,
  "warpSize": 32, "maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64],
  "regsPerBlock": 65536, "maxRegistersPerSM": 65536, "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024,
  "maxThreadsPerSM": 2048, "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448,
  "oversizedSharedMemoryPerBlock": 0, "reservedSharedMemoryPerBlock": 1024, "maxSharedMemoryPerSM": 233472,
  "totalGlobalMem": 85899345920, "smClockRateKHz": 1980000, "memClockRateKHz": 2619000, "memoryBusWidth": 5120,
  "l2CacheSize": 52428800, "pciDeviceId": 9008, "isTccDriver": 0, "supportCoopLaunch": 1, "cudaDeviceId": 0,
  "driverVer": 13000, "maxClusterSize": 8})";

void PlanCalls(const manifest::EntryPoint& entry, const std::map<std::string, int64_t>& sizes,
               CudnnPlanner& planner, std::set<Digest>& seen) {
  std::vector<int64_t> symbols;
  for (const manifest::Symbol& symbol : entry.symbols)
    symbols.push_back(sizes.contains(symbol.name) ? sizes.at(symbol.name) : symbol.min);
  std::vector<int64_t> values(entry.expressions.size());
  manifest::Evaluate(entry.expressions, symbols, values);
  // Planning looks only at the alignment of an address.
  const Bytes anywhere(std::bit_cast<const std::byte*>(uintptr_t{1} << 20), uint64_t{1} << 46);
  const std::vector<Bytes> buffers(entry.buffers.size(), anywhere);
  for (const manifest::Step& step : entry.steps) {
    const auto* kernel = step.As<manifest::KernelStep>();
    if (kernel == nullptr || !kernel->cuda.library_call) continue;
    const manifest::LibraryCall& form = *kernel->cuda.library_call;
    if (form.kind == manifest::LibraryCall::Kind::kMatmul || !form.Applies(values)) continue;
    const Result<Call> call =
        Call::Evaluate(form, {.values = values, .buffers = buffers}, anywhere);
    if (call.ok() && !seen.insert(call->PlanKey()).second) continue;
    const auto start = std::chrono::steady_clock::now();
    const Result<CudnnPlan> plan = call.ok() ? planner.Plan(*call) : call.status();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    constexpr std::array kKinds = {"matmul",         "convolution",     "attention",
                                   "image_gradient", "filter_gradient", "attention_gradient"};
    const std::string outcome =
        plan.ok() ? std::format("planned {} {} {:.3f} {}", plan->rank, plan->workspace_bytes,
                                took.count(), plan->has_dynamic_shapes ? "dynamic" : "static")
                  : std::format("declined for '{}': {}", step.nodes.empty() ? "" : step.nodes[0],
                                plan.status().message());
    std::puts(std::format("{} {}", kKinds[static_cast<size_t>(form.kind)], outcome).c_str());
  }
}

Status Probe(std::span<char*> arguments) {
  INGOT_ASSIGN_OR_RETURN(const Bundle bundle, Bundle::Open(arguments[0]));
  INGOT_ASSIGN_OR_RETURN(const CudnnApi api, CudnnApi::Load());
  Descriptors owner(api, nullptr);
  const Descriptor properties =
      owner.Make(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR,
                 {{CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                   std::vector<char>(kProperties.begin(), kProperties.end())}});
  INGOT_RETURN_IF_ERROR(owner.status());
  CudnnPlanner planner(api, {.properties = properties,
                             .workspace_limit = WorkspaceLimit(kMemoryBytes),
                             .compiles_for_each_length = true});
  std::map<std::string, int64_t> sizes;
  std::set<Digest> seen;
  for (size_t i = 1; i <= arguments.size(); ++i) {
    const std::string word = i < arguments.size() ? arguments[i] : "then";
    if (const size_t sign = word.find('='); sign != std::string::npos) {
      sizes[word.substr(0, sign)] = std::stoll(word.substr(sign + 1));
      continue;
    }
    for (const manifest::EntryPoint& entry : bundle.manifest().programs.front().entry_points)
      PlanCalls(entry, sizes, planner, seen);
  }
  return {};
}

}  // namespace
}  // namespace ingot::cuda

int main(int count, char** arguments) {
  const ingot::Status status = count < 2 ? ingot::BadInput("usage: probe BUNDLE [NAME=SIZE...]")
                                         : ingot::cuda::Probe(std::span(arguments + 1, count - 1));
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message().c_str());
  return static_cast<int>(status.code());
}
