#include "compiler/codegen/cpu/emitters/streams.h"

#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/kernel_source.h"
#include "ops/reads.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kLookaheadBytes = 2048;
// A longer row would not wait in the cache for its turn.
constexpr int64_t kLongestPrefetchedRow = 16 << 10;
constexpr int64_t kSmallestBypass = 16;

bool IsStream(KernelOp kernel, mlir::Value tensor) {
  return (kernel.getAnchor() == Anchor::kLoop || kernel.getAnchor() == Anchor::kRow) &&
         ShapeOf(tensor) == ShapeOf(kernel.getResult(0)) && IsFarAway(tensor);
}

bool PrefetchesByRows(KernelOp kernel) {
  return kernel.getAnchor() == Anchor::kRow && !mlir::isa<ScanOp>(AnchorsOf(kernel).front()) &&
         Typical(ShapeOf(AnchorsOf(kernel).front()->getResult(0)).back()) <= kLongestPrefetchedRow;
}

// A result that takes an operand's place has its lines in the cache already.
bool BypassesCaches(const Code& code, KernelOp kernel, unsigned result) {
  const mlir::Value tensor = kernel.Computed(result);
  return !code.target().is_arm() && !kernel.TieOf(result) && IsStream(kernel, tensor) &&
         Ample(BytesOf(tensor)) >= code.smallest_uncached_result();
}

void PrefetchAhead(Code& code, Address address) {
  code.Prefetch(code.At({address.pointer, ElementType::kU8}, kLookaheadBytes));
}

// A caller's buffer need not be aligned, nor as large as it may be.
Val CanBypassCaches(Code& code, KernelOp kernel, unsigned result) {
  const Val start = code.AsInteger(code.Buffer(kernel.getNumOperands() + result, ElementType::kU8));
  return Equal(start & code.Integer(kCacheLine - 1), code.Integer(0)) &
         code.IsNonNegative(BytesOf(kernel.getResult(result)) - code.smallest_uncached_result());
}

}  // namespace

Val LoadOperand(Code& code, KernelOp kernel, mlir::Value operand, Address address,
                const Lanes& lanes) {
  const bool is_padded =
      kernel.getAnchor() == Anchor::kLoop && !kernel.getOps<PadOp>().empty() && IsFarAway(operand);
  if (address.pointer.lanes() == 1 && (is_padded || IsStream(kernel, operand)) &&
      !PrefetchesByRows(kernel)) {
    PrefetchAhead(code, address);
  }
  const bool is_plain = address.pointer.lanes() == 1 && !lanes.mask && !kernel.getTies();
  return is_plain ? code.LoadInvariant(address, lanes.count)
                  : code.Load(address, lanes.count, lanes.mask);
}

void StoreResult(Code& code, KernelOp kernel, unsigned result, Address address, const Dim& offset,
                 Val elements, Val mask) {
  const bool is_in_order =
      address.pointer.lanes() == 1 && IsStream(kernel, kernel.getResult(result));
  const auto through_caches = [&] {
    if (is_in_order) PrefetchAhead(code, address);
    code.Store(address, elements, mask);
    return State();
  };
  // Only whole lines gain.
  if (is_in_order && !mask && elements.lanes() * ByteSize(address.type) >= kSmallestBypass &&
      Mod(offset, elements.lanes()) == 0 && BypassesCaches(code, kernel, result)) {
    code.If(
        CanBypassCaches(code, kernel, result),
        [&] { return code.StorePastCaches(address, elements), State(); }, through_caches);
  } else {
    through_caches();
  }
}

void PrefetchLaterRow(Code& code, KernelOp kernel, const Dim& offset) {
  if (!PrefetchesByRows(kernel)) return;
  const Dim length = ShapeOf(AnchorsOf(kernel).front()->getResult(0)).back();
  for (const mlir::BlockArgument operand : kernel.getBody()->getArguments()) {
    if (!IsStream(kernel, operand)) continue;
    const ElementType type = ElementOf(operand);
    const Dim ahead = 2 * Max(length, kLookaheadBytes / ByteSize(type));
    code.Prefetch(code.At(code.Buffer(operand.getArgNumber(), type), offset + ahead));
  }
}

void FinishStores(Code& code, KernelOp kernel) {
  const auto bypasses = [&](unsigned result) { return BypassesCaches(code, kernel, result); };
  if (llvm::any_of(llvm::seq(kernel.getNumResults()), bypasses)) code.FenceStores();
}

}  // namespace ingot::cpu
