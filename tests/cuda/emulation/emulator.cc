// Each thread of a block is a fiber, which runs until it must meet others. Blocks run one at a
// time, the last first, so that a kernel cannot lean on their order unnoticed.

#include "tests/cuda/emulation/emulator.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <deque>
#include <format>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "tests/cuda/emulation/fiber.h"
#include "tests/cuda/emulation/shared_memory.h"

namespace ingot::emulation {
namespace {

constexpr int kWarp = 32;
constexpr Size kCopyBytes = 16;

// Where a suspended thread is.
struct Stop {
  enum class Kind : uint8_t { kEnd, kBarrier, kExchange };
  Kind kind = Kind::kEnd;
  const void* site = nullptr;

  bool operator==(const Stop&) const = default;
};

// What a thread shows the rest of its warp.
union Offer {
  uint64_t bits;
  std::array<uint16_t, 8> row;
  struct {
    std::array<float, 8> a;
    std::array<float, 4> b;
  } fragments;
};

struct Thread {
  Fiber fiber;
  Stop stop;
  // A thread may make its next offer before the others have read its last.
  std::array<Offer, 2> offers{};
  int turn = 0;
  std::vector<std::pair<void*, const void*>> copies;  // Those under way.
};

struct Machine {
  const Launch* launch = nullptr;
  int block = 0;
  int thread = 0;
  std::deque<Thread> threads;
  std::string violation;
  CheckedSharedMemory shared;
  Size accesses = 0;
};

std::mutex machine_mutex;
Machine& machine = *new Machine;  // Never freed: a launch may come from a destructor at exit.

void Suspend(Stop stop) {
  Thread& thread = machine.threads[machine.thread];
  thread.stop = stop;
  thread.fiber.Suspend();
}

// Does not return: nothing resumes a thread after a violation.
void Violate(const std::string& what) {
  machine.violation = std::format("block {}, thread {}: {}", machine.block, machine.thread, what);
  Suspend({});
}

// Waits for the warp, and gives a function from a lane to its offer.
auto Meet(const void* site, const Offer& offer) {
  Thread& thread = machine.threads[machine.thread];
  const int turn = thread.turn ^= 1;
  thread.offers[turn] = offer;
  Suspend({Stop::Kind::kExchange, site});
  return [turn, first = machine.thread / kWarp * kWarp](int lane) -> const Offer& {
    return machine.threads[first + lane].offers[turn];
  };
}

// As far as the next barrier, or the end.
bool RunWarp(int first) {
  do {
    for (machine.thread = first; machine.thread < first + kWarp; ++machine.thread) {
      machine.threads[machine.thread].fiber.Resume();
      if (!machine.violation.empty()) return false;
      if (machine.threads[machine.thread].stop != machine.threads[first].stop) return false;
    }
  } while (machine.threads[first].stop.kind == Stop::Kind::kExchange);
  machine.thread = first;
  return machine.threads[first].stop == machine.threads[0].stop;
}

bool RunBlock(int threads) {
  machine.shared.StartBlock();
  for (int i = 0; i < threads; ++i) {
    machine.threads[i].turn = 0;
    machine.threads[i].copies.clear();
    machine.threads[i].fiber.Start([] {
      machine.launch->body(machine.launch->parameters);
      Suspend({});
    });
  }
  do {
    for (int first = 0; first < threads; first += kWarp) {
      if (!RunWarp(first)) return false;
    }
    machine.shared.PassBarrier();
  } while (machine.threads[0].stop.kind == Stop::Kind::kBarrier);
  return true;
}

std::string RunGrid(const Launch& launch) {
  const int threads = static_cast<int>(launch.block[0]);
  if (launch.grid[1] * launch.grid[2] * launch.block[1] * launch.block[2] != 1 || threads == 0 ||
      threads % kWarp != 0) {
    return "the grid and the block must have one axis, and the block whole warps";
  }
  if (launch.shared_bytes > CheckedSharedMemory::kMostBytes) {
    return std::format("not every GPU has {} bytes of shared memory", launch.shared_bytes);
  }
  machine.launch = &launch;
  machine.violation.clear();
  while (std::ssize(machine.threads) < threads) machine.threads.emplace_back();
  for (machine.block = static_cast<int>(launch.grid[0]); machine.block-- > 0;) {
    if (RunBlock(threads)) continue;
    if (!machine.violation.empty()) return machine.violation;
    return std::format("block {}, thread {}: diverges from the others at a barrier or an exchange",
                       machine.block, machine.thread);
  }
  return {};
}

}  // namespace

const char* Run(const Launch& launch) {
  thread_local std::string violation;
  const std::scoped_lock lock(machine_mutex);
  violation = RunGrid(launch);
  return violation.empty() ? nullptr : violation.c_str();
}

Size CountAccesses() { return machine.accesses; }

int BlockNumber() { return machine.block; }
int BlockCount() { return static_cast<int>(machine.launch->grid[0]); }
int ThreadNumber() { return machine.thread; }
char* SharedMemory() { return machine.shared.data(); }

void CheckAccess(const void* base, const void* address, Size size, Size alignment, bool writes) {
  const Launch& launch = *machine.launch;
  ++machine.accesses;
  const auto distance = [](const void* from, const void* to) {
    return reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from);
  };
  const bool is_shared = distance(SharedMemory(), base) < CheckedSharedMemory::kMostBytes;
  const Size offset = distance(is_shared ? SharedMemory() : base, address);
  Size limit = is_shared ? launch.shared_bytes : 0;
  for (Size i = 0; !is_shared && i < launch.parameter_count; ++i) {
    if (*static_cast<void**>(launch.parameters[i]) == base) {
      limit = std::max<Size>(limit, launch.buffer_bytes[i]);
    }
  }
  const char* problem = nullptr;
  if (offset > limit || size > limit - offset) {
    problem = "is out of bounds";
  } else if (distance(nullptr, address) % alignment != 0) {
    problem = "is not aligned";
  } else if (is_shared) {
    problem = machine.shared.Touch(offset, size, machine.thread, writes);
  }
  if (problem == nullptr) return;
  Violate(std::format("a {} of {} bytes at {} in {} of {} bytes {}", writes ? "write" : "read",
                      size, static_cast<ptrdiff_t>(offset),
                      is_shared ? "shared memory" : "a buffer", limit, problem));
}

void StartCopy(void* to, const void* base, const void* from) {
  CheckAccess(base, from, kCopyBytes, kCopyBytes, /*writes=*/false);
  CheckAccess(SharedMemory(), to, kCopyBytes, kCopyBytes, /*writes=*/true);
  std::memset(to, 0xff, kCopyBytes);
  machine.threads[machine.thread].copies.emplace_back(to, from);
}

void AwaitCopies() {
  for (const auto& [to, from] : std::exchange(machine.threads[machine.thread].copies, {})) {
    CheckAccess(SharedMemory(), to, kCopyBytes, kCopyBytes, /*writes=*/true);
    std::memcpy(to, from, kCopyBytes);
  }
}

void Barrier(const void* site) { Suspend({Stop::Kind::kBarrier, site}); }

void Exchange(const void* site, void* value, Size size, int mask) {
  Offer offer{};
  std::memcpy(&offer.bits, value, size);
  const int partner = (machine.thread ^ mask) % kWarp;
  std::memcpy(value, &Meet(site, offer)(partner).bits, size);
}

// Four neighbouring threads receive a row of a matrix, or a column, two elements each.
void LoadMatrices(const void* site, unsigned* to, int count, bool transposes, const void* row) {
  const int lane = machine.thread % kWarp;
  Offer offer{.row = {}};
  if (lane < 8 * count) {
    CheckAccess(SharedMemory(), row, sizeof offer.row, sizeof offer.row, /*writes=*/false);
    std::memcpy(offer.row.data(), row, sizeof offer.row);
  }
  const auto offer_of = Meet(site, offer);
  for (int matrix = 0; matrix < count; ++matrix) {
    const auto element = [&](int along) -> unsigned {
      return transposes ? offer_of(8 * matrix + along).row[lane / 4]
                        : offer_of(8 * matrix + lane / 4).row[along];
    };
    to[matrix] = element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
  }
}

// The fragments are laid out as the PTX manual says under "Matrix Fragments for mma.m16n8k16".
void MultiplyMatrices(const void* site, float* sums, const unsigned* a, const unsigned* b,
                      float (*widen)(unsigned short)) {
  Offer offer{.fragments = {}};
  for (int i = 0; i < 8; ++i) offer.fragments.a[i] = widen(a[i / 2] >> i % 2 * 16);
  for (int i = 0; i < 4; ++i) offer.fragments.b[i] = widen(b[i / 2] >> i % 2 * 16);
  const auto offer_of = Meet(site, offer);
  const int lane = machine.thread % kWarp;
  for (int i = 0; i < 4; ++i) {
    const int row = lane / 4 + i / 2 * 8;
    const int column = lane % 4 * 2 + i % 2;
    for (int k = 0; k < 16; ++k) {
      sums[i] += offer_of(row % 8 * 4 + k % 8 / 2).fragments.a[k % 2 + row / 8 * 2 + k / 8 * 4] *
                 offer_of(column * 4 + k % 8 / 2).fragments.b[k % 2 + k / 8 * 2];
    }
  }
}

float FloatFromHalf(unsigned short bits) { return std::bit_cast<_Float16>(bits); }
float FloatFromBFloat(unsigned short bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

unsigned short HalfFromFloat(float value) {
  return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
}

unsigned short BFloatFromFloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace ingot::emulation
