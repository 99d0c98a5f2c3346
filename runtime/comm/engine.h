// What moves tensors between ranks: UCC for the host's memory, NCCL for a GPU's.

#ifndef INGOT_RUNTIME_COMM_ENGINE_H_
#define INGOT_RUNTIME_COMM_ENGINE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/shapes/element_type.h"
#include "base/status.h"

namespace ingot::comm {

// One buffer of a transfer. Counts and offsets are in elements.
struct Side {
  std::byte* data = nullptr;
  int64_t count = 0;
  // Where it is divided, a block for each member of the channel.
  std::span<const int64_t> counts;
  std::span<const int64_t> offsets;
};

// The kinds are those of manifest::Collective. Blocks follow one another in the members' order,
// except in kAllToAll. Every member gets the same bits from a sum, and the same on every run.
struct Transfer {
  enum class Kind : uint8_t { kAllReduce, kReduceScatter, kAllGather, kAllToAll };
  Kind kind = Kind::kAllReduce;
  ElementType type = ElementType::kU8;  // Bytes, unless it is a sum.
  Side source;
  Side result;
  std::string_view what;  // As for Membership::BeginWait.
};

// Carries one transfer at a time among some ranks. The errors are the transport's own.
class Channel {
 public:
  virtual ~Channel() = default;

  // All that `transfer` points to stays as it is until Test gives true.
  virtual Status Start(const Transfer& transfer) = 0;

  // Whether work that the device is given from now on finds the result. It never blocks.
  virtual Result<bool> Test() = 0;
};

// All ranks open channels in one order, and start transfers in one order, from one thread at a
// time.
class Engine {
 public:
  virtual ~Engine() = default;

  // `members` are ranks, this one among them. The others name the same list or a disjoint one. The
  // channel must not outlive the engine.
  virtual Result<std::unique_ptr<Channel>> Open(std::span<const int64_t> members) = 0;

  // Whether transfers advance only while Progress or Test is called.
  virtual bool needs_progress() const { return false; }
  virtual void Progress() {}

  // Frees what the engine holds, unfinished transfers included. All ranks must call it. An engine
  // that is only destroyed may keep that until the process ends.
  virtual Status Shutdown() { return {}; }
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_ENGINE_H_
