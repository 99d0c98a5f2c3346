// `dot_peak vpdpbusd|vdpbf16ps THREADS` prints the most operations per second that so many threads
// do with that instruction on 512-bit vectors, or 0 if this processor lacks it. It is to matmuls in
// int8 and bf16 what fma_peak is to those in f32.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <thread>
#include <vector>

namespace {

// Enough independent sums to hide the latency of either instruction, and few enough for 32
// registers.
constexpr int kChains = 24;
constexpr int kIterations = 1'000'000;
constexpr int kRounds = 16;
constexpr int kLanes = 16;

using Vector = int32_t __attribute__((vector_size(kLanes * sizeof(int32_t))));

// The value is the number of multiply-adds in each lane.
enum class Instruction : uint8_t { kVdpbf16ps = 2, kVpdpbusd = 4 };

template <Instruction kInstruction>
[[gnu::target("avx512f"), clang::min_vector_width(512)]] void Compute() {
  const Vector factor = Vector{} + 0x3f803f80;  // In bf16, these are ones.
  std::array<Vector, kChains> sums{};
  for (int i = 0; i < kIterations; ++i) {
#pragma unroll
    for (Vector& sum : sums) {
      if constexpr (kInstruction == Instruction::kVpdpbusd) {
        asm volatile("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(factor));
      } else {
        asm volatile("vdpbf16ps %1, %1, %0" : "+v"(sum) : "v"(factor));
      }
    }
  }
}

// Noise only ever slows a round, so the fastest one is the best estimate.
template <Instruction kInstruction>
double BestRate(int threads) {
  const double operations = 2.0 * static_cast<int>(kInstruction) * kLanes * kChains * kIterations;
  double best = 0;
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> workers(threads);
    for (std::thread& worker : workers) worker = std::thread(Compute<kInstruction>);
    for (std::thread& worker : workers) worker.join();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, operations * threads / elapsed.count());
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view name = argc == 3 ? argv[1] : "";
  const int threads = argc == 3 ? static_cast<int>(std::strtol(argv[2], nullptr, 10)) : 0;
  if (threads < 1 || (name != "vpdpbusd" && name != "vdpbf16ps")) {
    std::cerr << "Usage: dot_peak vpdpbusd|vdpbf16ps THREADS\n";
    return 2;
  }
  double rate = 0;
  if (name == "vpdpbusd" && __builtin_cpu_supports("avx512vnni")) {
    rate = BestRate<Instruction::kVpdpbusd>(threads);
  } else if (name == "vdpbf16ps" && __builtin_cpu_supports("avx512bf16")) {
    rate = BestRate<Instruction::kVdpbf16ps>(threads);
  }
  std::cout << rate << '\n';
  return 0;
}
