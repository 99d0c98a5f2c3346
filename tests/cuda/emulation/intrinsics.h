// Takes the place of compiler/codegen/cuda/device/intrinsics.cuh, whose include guard it defines.

#ifndef INGOT_DEVICE_INTRINSICS
#define INGOT_DEVICE_INTRINSICS

#include "emulator.h"

#define DEVICE inline
#define KERNEL(threads) static void
// The place in the kernel from which an intrinsic was called.
#define SITE __builtin_return_address(0)

// CUDA's mathematical functions are overloaded, as those of <cmath> are.
#define UNARY(name)                                             \
  inline float name(float a) { return __builtin_##name##f(a); } \
  inline double name(double a) { return __builtin_##name(a); }
#define BINARY(name)                                                        \
  inline float name(float a, float b) { return __builtin_##name##f(a, b); } \
  inline double name(double a, double b) { return __builtin_##name(a, b); }

namespace ingot {

// clang-format off
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(rint) UNARY(sqrt) UNARY(exp) UNARY(log) UNARY(sin)
UNARY(log1p)
UNARY(cos) UNARY(atan) UNARY(tanh) UNARY(erf) UNARY(erfc) BINARY(fmod) BINARY(pow)
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
// clang-format on

inline void memcpy(void* to, const void* from, emulation::Size size) {
  __builtin_memcpy(to, from, size);
}

using emulation::AwaitCopies;
using emulation::BFloatFromFloat;
using emulation::FloatFromHalf;
using emulation::HalfFromFloat;
using emulation::SharedMemory;

inline int Block() { return emulation::BlockNumber(); }
inline int Blocks() { return emulation::BlockCount(); }
inline int Thread() { return emulation::ThreadNumber(); }
inline void Barrier() { emulation::Barrier(SITE); }

template <typename Value, typename T>
Value Read(const T* base, long long offset) {
  emulation::CheckAccess(base, base + offset, sizeof(Value), alignof(Value), false);
  return *reinterpret_cast<const Value*>(base + offset);
}
template <typename Value, typename T>
void Write(T* base, long long offset, const Value& value) {
  emulation::CheckAccess(base, base + offset, sizeof(Value), alignof(Value), true);
  *reinterpret_cast<Value*>(base + offset) = value;
}

template <typename T>
void StartCopy(T* to, const T* base, long long offset) {
  emulation::StartCopy(to, base, base + offset);
}

inline bool Claim(unsigned long long* word, unsigned long long value) {
  return __sync_bool_compare_and_swap(word, 0, value);
}

template <typename T>
T Exchange(T value, int mask) {
  emulation::Exchange(SITE, &value, sizeof value, mask);
  return value;
}

inline float FloatFromBits(unsigned bits) { return __builtin_bit_cast(float, bits); }

template <int kCount>
void LoadMatrices(unsigned (&to)[kCount], const void* row) {
  emulation::LoadMatrices(SITE, to, kCount, false, row);
}
inline void LoadTransposedMatrices(unsigned (&to)[2], const void* row) {
  emulation::LoadMatrices(SITE, to, 2, true, row);
}
inline void MultiplyHalves(float (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
  emulation::MultiplyMatrices(SITE, sums, a, b, FloatFromHalf);
}
inline void MultiplyBFloats(float (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
  emulation::MultiplyMatrices(SITE, sums, a, b, emulation::FloatFromBFloat);
}

template <typename... Parameters>
constexpr emulation::Size CountParameters(void (*)(Parameters...)) {
  return sizeof...(Parameters);
}

// The elements of a braced list are evaluated in order.
template <typename... Parameters>
void Call(void (*kernel)(Parameters...), void** parameters) {
  struct Caller {
    Caller(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
  };
  Caller{kernel, *static_cast<Parameters*>(*parameters++)...};
}

}  // namespace ingot

// Exports the kernel under the name by which the mock of the driver looks for it.
#define EMULATE(name)                                                                        \
  extern "C" [[gnu::visibility("default")]] const char* ingot_emulate_##name(                \
      const unsigned* grid, const unsigned* block, unsigned shared_bytes, void** parameters, \
      const __UINT64_TYPE__* buffer_bytes) {                                                 \
    return ingot::emulation::Run({grid, block, shared_bytes, parameters, buffer_bytes,       \
                                  ingot::CountParameters(ingot::name),                       \
                                  [](void** values) { ingot::Call(ingot::name, values); }}); \
  }

#endif  // INGOT_DEVICE_INTRINSICS
