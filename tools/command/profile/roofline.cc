#include "tools/command/profile/roofline.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <span>

#include "base/system/limits.h"
#include "base/text/units.h"
#include "runtime/cpu/memory_block.h"
#include "runtime/cpu/thread_pool.h"

namespace ingot {
namespace {

// Enough independent sums to hide the latency of two FMA units, and few enough for 16 registers.
constexpr int kChains = 12;
constexpr int kIterations = 1'000'000;
constexpr int kComputeRounds = 16;

// For each thread: a size that any first-level cache holds, and the least to move in a round.
constexpr uint64_t kSmallestPart = 16 << 10;
constexpr uint64_t kBytesPerRound = 16 << 20;
// Beyond the caches, so that larger sizes are no slower.
constexpr uint64_t kLargestFootprint = 512 << 20;
constexpr int kMemoryRounds = 3;
// One stream leaves the hardware prefetcher short of requests.
constexpr size_t kStreams = 4;

using Float4 = float __attribute__((vector_size(16)));
using Float8 = float __attribute__((vector_size(32)));
using Float16 = float __attribute__((vector_size(64)));

enum class Probe : uint8_t { kCompute, kRead, kCopy };

// Each of these gives the operations that it did, or the bytes that it moved. Inlining gives them
// their caller's instruction set, and `volatile` keeps the compiler from dropping their work.

template <typename Vector>
[[gnu::always_inline]] inline double Compute() {
  volatile float opaque = 0.5F;
  const Vector factor = Vector{} + opaque;
  std::array<Vector, kChains> sums{};
  for (Vector& sum : sums) sum += opaque;
  for (int i = 0; i < kIterations; ++i) {
#pragma unroll
    for (Vector& sum : sums) sum = (sum * factor) + factor;
  }
  [[maybe_unused]] volatile Vector sink{};
  for (const Vector& sum : sums) sink = sum;
  return 2.0 * kIterations * kChains * sizeof(Vector) / sizeof(float);
}

// A copy writes every other stream from the one before it.
template <typename Vector, bool kCopies>
[[gnu::always_inline]] inline double Stream(std::span<std::byte> part) {
  volatile auto* const data = reinterpret_cast<Vector*>(part.data());
  const size_t length = part.size() / sizeof(Vector) / kStreams;
  const uint64_t passes = std::max<uint64_t>(kBytesPerRound / part.size(), 1);
  for (uint64_t pass = 0; pass < passes; ++pass) {
#pragma unroll 4
    for (size_t i = 0; i < length; ++i) {
#pragma unroll
      for (size_t stream = 0; stream < kStreams; stream += kCopies ? 2 : 1) {
        [[maybe_unused]] const Vector value = data[(stream * length) + i];
        if constexpr (kCopies) data[((stream + 1) * length) + i] = value;
      }
    }
  }
  return static_cast<double>(passes * part.size());
}

template <typename Vector>
[[gnu::always_inline]] inline double Run(Probe probe, std::span<std::byte> part) {
  if (probe == Probe::kCompute) return Compute<Vector>();
  return probe == Probe::kRead ? Stream<Vector, false>(part) : Stream<Vector, true>(part);
}

#ifdef __aarch64__
double RunAt(CpuLevel, Probe probe, std::span<std::byte> part) { return Run<Float4>(probe, part); }
#else
[[gnu::target("avx512f"), clang::min_vector_width(512)]] double RunV4(Probe probe,
                                                                      std::span<std::byte> part) {
  return Run<Float16>(probe, part);
}

[[gnu::target("avx2,fma")]] double RunV3(Probe probe, std::span<std::byte> part) {
  return Run<Float8>(probe, part);
}

double RunAt(CpuLevel level, Probe probe, std::span<std::byte> part) {
  if (level == CpuLevel::kV4) return RunV4(probe, part);
  return level == CpuLevel::kV3 ? RunV3(probe, part) : Run<Float4>(probe, part);
}
#endif

// Noise only ever slows a round, so the fastest one is the best estimate.
double BestRate(ThreadPool& pool, CpuLevel level, Probe probe, std::span<std::byte> memory = {}) {
  const size_t part = memory.size() / pool.size();
  std::vector<double> amounts(pool.size());
  double best = 0;
  for (int round = 0; round < (probe == Probe::kCompute ? kComputeRounds : kMemoryRounds);
       ++round) {
    const auto start = std::chrono::steady_clock::now();
    pool.Run(pool.size(), [&](int thread, int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        amounts[task] = RunAt(level, probe, memory.subspan(task * part, part));
      }
    });
    const Seconds elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, amounts.front() * pool.size() / elapsed.count());
  }
  return best;
}

}  // namespace

double Roofline::BandwidthAt(double bytes) const {
  const auto beyond =
      std::ranges::upper_bound(bandwidths.begin() + 1, bandwidths.end(), bytes, {},
                               [](const Bandwidth& each) -> double { return each.bytes; });
  return std::prev(beyond)->per_second;
}

Result<Roofline> MeasureRoofline(CpuLevel level, int threads, double footprint) {
  INGOT_ASSIGN_OR_RETURN(const std::unique_ptr<ThreadPool> pool, ThreadPool::Create(threads));
  Roofline roofline{.operations_per_second = BestRate(*pool, level, Probe::kCompute)};

  const uint64_t spare = FindLimits().memory_available.value_or(UINT64_MAX) / 4;
  const double limit = std::min<double>(footprint, std::min(kLargestFootprint, spare));
  const uint64_t smallest = kSmallestPart * threads;
  uint64_t largest = 2 * smallest;
  while (2.0 * largest <= limit) largest *= 2;
  MemoryBlock block;
  INGOT_RETURN_IF_ERROR(block.Reserve(largest, "measuring the bandwidth"));
  // Pages that were never written would all be the one page of zeros.
  std::ranges::fill(block.bytes(), std::byte{1});

  double best = 0;  // What a larger size reaches, a smaller one can.
  for (uint64_t bytes = largest; bytes >= smallest; bytes /= 2) {
    for (const Probe probe : {Probe::kRead, Probe::kCopy}) {
      best = std::max(best, BestRate(*pool, level, probe, block.bytes().first(bytes)));
    }
    roofline.bandwidths.insert(roofline.bandwidths.begin(), {bytes, best});
  }
  return roofline;
}

}  // namespace ingot
