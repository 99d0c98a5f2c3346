#include "runtime/device.h"

#include <algorithm>
#include <functional>

namespace ingot {
namespace {

constexpr uint64_t kMinGrowthBytes = 64 << 10;

}  // namespace

bool Overlap(Bytes a, Bytes b) {
  const std::less<const std::byte*> before;
  return !a.empty() && !b.empty() && before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

Status Device::CheckStream(void* stream) const {
  return stream == nullptr ? Status()
                           : BadInput("a stream is given, and the model runs on the CPU");
}

Status Memory::Grow(uint64_t size, std::string_view purpose) {
  if (size <= bytes_.size()) return {};
  const uint64_t generous = std::max(2 * bytes_.size(), kMinGrowthBytes);
  if (generous > size && Replace(generous, /*keep=*/true, purpose).ok()) return {};
  return Replace(size, /*keep=*/true, purpose);
}

Status CheckAbi(const manifest::Program& program, uint32_t oldest, uint32_t version) {
  if (program.kernel_abi >= oldest && program.kernel_abi <= version) return {};
  return BadInput("it has kernel ABI version {}, and this Ingot runs version {}; compile it again",
                  program.kernel_abi, version);
}

Status FaultError(const manifest::KernelStep& step, const KernelFault& fault) {
  if (fault.check < 1 || fault.check > std::ssize(step.checks)) {
    return Failed("a kernel reported the unknown check {}", fault.check);
  }
  return BadInput("node '{}': index {} is out of range for a dimension of size {}",
                  step.checks[fault.check - 1], fault.index, fault.extent);
}

}  // namespace ingot
