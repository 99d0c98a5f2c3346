#include "runtime/device.h"

#include <algorithm>
#include <functional>

namespace ingot {
namespace {

constexpr uint64_t kMinGrowthBytes = 64 << 10;

}  // namespace

bool Memory::Overlaps(Bytes other) const {
  const std::less<const std::byte*> before;
  return !other.empty() && before(other.data(), bytes_.data() + bytes_.size()) &&
         before(bytes_.data(), other.data() + other.size());
}

Status Memory::Grow(uint64_t size, std::string_view purpose) {
  if (size <= bytes_.size()) return {};
  const uint64_t generous = std::max(2 * bytes_.size(), kMinGrowthBytes);
  if (generous > size && Replace(generous, /*keep=*/true, purpose).ok()) return {};
  return Replace(size, /*keep=*/true, purpose);
}

Status CheckAbi(const manifest::Program& program, uint32_t version) {
  if (program.kernel_abi == version) return {};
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
