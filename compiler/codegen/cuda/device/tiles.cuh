// The sums of a tile of a matmul, in the registers of a block of four warps.
//
// Add() takes panels in shared memory: lhs [kRows][kDepth], and rhs [kColumns][kDepth] if
// kDepthLast, else [kDepth][kColumns]. Save() writes one, [kRows][kColumns].

#ifndef INGOT_DEVICE_TILES
#define INGOT_DEVICE_TILES

namespace ingot {

// With 16 bytes after each row of a panel, eight rows in a row start in different banks.
template <typename T, int kColumns>
constexpr int kPitch = kColumns + 16 / sizeof(T);

// Each thread has four columns of a few rows.
template <typename T, int kRows, int kColumns, int kDepth, bool kDepthLast>
struct ScalarTile {
  using Four = Vector<T, 4>;
  static constexpr int kAcross = kColumns / 4;
  static constexpr int kDown = 128 / kAcross;
  static constexpr int kEach = kRows / kDown;

  DEVICE static int Row(int i) { return Thread() / kAcross + i * kDown; }
  DEVICE static int Column(int j) {
    return kDepthLast ? Thread() % kAcross + j * kAcross : Thread() % kAcross * 4 + j;
  }

  DEVICE void Add(const T* lhs, const T* rhs) {
#pragma unroll 4
    for (int k = 0; k < kDepth; k += 4) {
      Four b[4];
      UNROLLED(j, 4) {
        b[j] = Read<Four>(rhs, kDepthLast ? Column(j) * kPitch<T, kDepth> + k
                                          : (k + j) * kPitch<T, kColumns> + Column(0));
      }
      UNROLLED(i, kEach) {
        const Four a = Read<Four>(lhs, Row(i) * kPitch<T, kDepth> + k);
        UNROLLED(d, 4) UNROLLED(j, 4) {
          sums[i][j] = MultiplyAdd(a[d], kDepthLast ? b[j][d] : b[d][j], sums[i][j]);
        }
      }
    }
  }

  DEVICE void ScaleRows(const T* factors) {
    UNROLLED(i, kEach) {
      const T factor = Read<T>(factors, Row(i));
      UNROLLED(j, 4) sums[i][j] *= factor;
    }
  }

  DEVICE void Save(T* panel) const {
    UNROLLED(i, kEach) UNROLLED(j, 4) {
      Write(panel, Row(i) * kPitch<T, kColumns> + Column(j), sums[i][j]);
    }
  }

  T sums[kEach][4] = {};
};

// Each warp has a rectangle of 16 x 8 fragments. Of each fragment a thread has two neighbouring
// columns, in two rows that lie eight apart.
template <typename T, int kRows, int kColumns, int kDepth, bool kDepthLast>
struct TensorTile {
  static constexpr int kWarpsAcross = kRows > 16 ? 2 : 4;
  static constexpr int kDown = kRows / (4 / kWarpsAcross) / 16;
  static constexpr int kAcross = kColumns / kWarpsAcross / 8;

  DEVICE static int Lane() { return Thread() % 32; }
  DEVICE static int Top(int i) { return (Thread() / 32 / kWarpsAcross * kDown + i) * 16; }
  DEVICE static int Left(int j) { return (Thread() / 32 % kWarpsAcross * kAcross + j) * 8; }
  DEVICE static int Row(int i, int half) { return Top(i) + Lane() / 4 + 8 * half; }

  DEVICE void Add(const T* lhs, const T* rhs) {
    UNROLLED(step, kDepth / 16) {
      const int k = 16 * step;
      u32 a[kDown][4];
      UNROLLED(i, kDown) {
        LoadMatrices(a[i], lhs + (Top(i) + Lane() % 16) * kPitch<T, kDepth> + k + Lane() / 16 * 8);
      }
      UNROLLED(j, kAcross) {
        u32 b[2];
        if (kDepthLast) {
          LoadMatrices(b, rhs + (Left(j) + Lane() % 8) * kPitch<T, kDepth> + k + (Lane() & 8));
        } else {
          LoadTransposedMatrices(b, rhs + (k + Lane() % 16) * kPitch<T, kColumns> + Left(j));
        }
        UNROLLED(i, kDown) {
          kSame<T, f16> ? MultiplyHalves(sums[i][j], a[i], b) : MultiplyBFloats(sums[i][j], a[i], b);
        }
      }
    }
  }

  DEVICE void ScaleRows(const f32* factors) {
    UNROLLED(i, kDown) UNROLLED(half, 2) {
      const f32 factor = Read<f32>(factors, Row(i, half));
      UNROLLED(j, kAcross) UNROLLED(column, 2) sums[i][j][2 * half + column] *= factor;
    }
  }

  DEVICE void Save(f32* panel) const {
    UNROLLED(i, kDown) UNROLLED(half, 2) UNROLLED(j, kAcross) {
      Write(panel, Row(i, half) * kPitch<f32, kColumns> + Left(j) + Lane() % 4 * 2,
            Vector<f32, 2>{{sums[i][j][2 * half], sums[i][j][2 * half + 1]}});
    }
  }

  f32 sums[kDown][kAcross][4] = {};
};

}  // namespace ingot

#endif  // INGOT_DEVICE_TILES
