// Element types, vectors of them, and the arithmetic of indices.

#ifndef INGOT_DEVICE_ELEMENTS
#define INGOT_DEVICE_ELEMENTS

#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)

namespace ingot {

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};

template <typename A, typename B>
constexpr bool kSame = false;
template <typename A>
constexpr bool kSame<A, A> = true;
template <typename T>
constexpr bool kIsFloat = kSame<T, f32> || kSame<T, f64>;
template <typename T>
constexpr bool kIsSigned = T(-1) < T(0);

DEVICE f32 Infinity() { return FloatFromBits(0x7f800000); }
DEVICE f32 Nan() { return FloatFromBits(0x7fc00000); }

// Half types are computed as f32.
template <typename T>
DEVICE T Widen(T value) { return value; }
DEVICE f32 Widen(f16 value) { return FloatFromHalf(value.bits); }
DEVICE f32 Widen(bf16 value) { return FloatFromBits(u32{value.bits} << 16); }

template <typename T>
DEVICE T Narrow(f32 value) {
  return T{kSame<T, f16> ? HalfFromFloat(value) : BFloatFromFloat(value)};
}

// Neighbouring elements, which move 16 bytes at a time.
template <typename T, int kLanes>
struct alignas(sizeof(T) * kLanes < 16 ? sizeof(T) * kLanes : 16) Vector {
  DEVICE T& operator[](int lane) { return lanes[lane]; }
  DEVICE const T& operator[](int lane) const { return lanes[lane]; }

  T lanes[kLanes];
};

template <typename T>
DEVICE T* Shared(int byte_offset) {
  return reinterpret_cast<T*>(SharedMemory() + byte_offset);
}

template <typename T>
DEVICE T* As(char* scratch) {
  return reinterpret_cast<T*>(scratch);
}

// One of the codes of kBits each that `bytes` hold. In the last bits of 2^23 it is a float already,
// which spares the slow unit that converts integers.
template <int kBits, int kBytes>
DEVICE f32 CodeOf(const Vector<u8, kBytes>& bytes, int lane) {
  const u32 code = bytes[lane * kBits / 8] >> lane * kBits % 8 & (1 << kBits) - 1;
  return FloatFromBits(0x4b000000 | code) - 8388608.0f;
}

// Of indices, by a divisor that is not negative. An unsigned T is the faster.
template <typename T>
DEVICE T FloorDiv(T a, T b) {
  if (b == 0) return 0;
  if constexpr (kIsSigned<T>) return a / b - (a % b < 0);
  return a / b;
}
template <typename T>
DEVICE T FloorMod(T a, T b) { return b == 0 ? 0 : a - FloorDiv(a, b) * b; }

struct Fault {
  u64 check;
  i64 index;
  i64 extent;
};

// The position that a gather's `index` stands for, or after a report -1.
DEVICE i64 CheckIndex(i64 index, i64 extent, int check, Fault* fault) {
  if (index >= -extent && index < extent) return index < 0 ? index + extent : index;
  if (Claim(&fault->check, check)) {
    fault->index = index;
    fault->extent = extent;
  }
  return -1;
}

}  // namespace ingot

#endif  // INGOT_DEVICE_ELEMENTS
