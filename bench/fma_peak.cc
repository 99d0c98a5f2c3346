// `fma_peak THREADS` prints the most f32 operations per second that so many threads do on this
// machine's widest vectors. Benchmarks state speed as a share of this figure, which unlike a time
// carries over from one machine to another.

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <sstream>
#include <thread>
#include <vector>

namespace ingot {
namespace {

// Enough independent sums to hide the latency of two FMA units, and few enough for 16 registers.
constexpr int kChains = 12;
constexpr int kIterations = 10'000'000;
constexpr int kBursts = 12;

using Float4 = float __attribute__((vector_size(16)));
using Float8 = float __attribute__((vector_size(32)));
using Float16 = float __attribute__((vector_size(64)));

// Returns the number of operations done. Inlining gives it its caller's instruction set.
template <typename Vector>
[[gnu::always_inline]] inline double Burst() {
  // Volatile, so that the compiler can neither merge the chains nor drop them.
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

[[gnu::target("avx512f"), clang::min_vector_width(512)]] double BurstAvx512() {
  return Burst<Float16>();
}

[[gnu::target("avx2,fma")]] double BurstAvx2() { return Burst<Float8>(); }

double WidestBurst() {
  if (__builtin_cpu_supports("avx512f")) return BurstAvx512();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return BurstAvx2();
  return Burst<Float4>();
}

double OperationsPerSecond(int thread_count) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::jthread> helpers;
  for (int i = 1; i < thread_count; ++i) helpers.emplace_back(WidestBurst);
  const double operations = WidestBurst() * thread_count;
  helpers.clear();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return operations / elapsed.count();
}

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) {
  int thread_count = 0;
  if (argc != 2 || !(std::istringstream(argv[1]) >> thread_count) || thread_count < 1) {
    std::cerr << "Usage: fma_peak THREADS\n";
    return 2;
  }
  // Noise only ever slows a burst, so the fastest one is the best estimate.
  double peak = 0;
  for (int i = 0; i < ingot::kBursts; ++i) {
    peak = std::max(peak, ingot::OperationsPerSecond(thread_count));
  }
  std::cout << peak << '\n';
  return 0;
}
