// The emulator refuses each kind of mistake that it promises to.

#include "tests/cuda/emulation/emulator.h"

#include <gmock/gmock.h>

#include <array>
#include <cstdint>
#include <string>

namespace ingot::emulation {
namespace {

using testing::HasSubstr;

alignas(16) std::array<char, 64> buffer;
constexpr char kSite = 0;
constexpr char kOtherSite = 0;

// On two blocks of two warps, with 256 bytes of shared memory.
std::string Violation(void (*body)(void**)) {
  const std::array<unsigned, 3> grid = {2, 1, 1};
  const std::array<unsigned, 3> block = {64, 1, 1};
  void* pointer = buffer.data();
  void* parameter = static_cast<void*>(&pointer);
  const uint64_t bytes = buffer.size();
  const char* violation = Run({grid.data(), block.data(), 256, &parameter, &bytes, 1, body});
  return violation != nullptr ? violation : "";
}

void TouchShared(int word, bool writes) {
  CheckAccess(SharedMemory(), SharedMemory() + Size{4} * word, 4, 4, writes);
}

TEST(EmulatorTest, ThreadsMeetAtBarriersAndExchanges) {
  EXPECT_EQ(Violation([](void**) {
              TouchShared(ThreadNumber(), true);
              Barrier(&kSite);
              TouchShared(63 - ThreadNumber(), false);
              int sum = ThreadNumber();
              for (int mask = 1; mask < 32; mask *= 2) {
                int other = sum;
                Exchange(&kSite, &other, sizeof other, mask);
                sum += other;
              }
              EXPECT_EQ(sum, ThreadNumber() < 32 ? 496 : 1520);
            }),
            "");
}

TEST(EmulatorTest, RefusesStrayAccesses) {
  EXPECT_THAT(Violation([](void**) { CheckAccess(buffer.data(), &buffer[60], 8, 4, false); }),
              HasSubstr("a read of 8 bytes at 60 in a buffer of 64 bytes is out of bounds"));
  EXPECT_THAT(Violation([](void**) { CheckAccess(buffer.data(), &buffer[8], 16, 16, true); }),
              HasSubstr("is not aligned"));
  EXPECT_THAT(Violation([](void**) { TouchShared(ThreadNumber() + 1, true); }),
              HasSubstr("thread 63: a write of 4 bytes at 256 in shared memory"));
}

TEST(EmulatorTest, RefusesToReadWhatOnlyAnotherBlockWrote) {
  EXPECT_THAT(Violation([](void**) { TouchShared(ThreadNumber(), BlockNumber() == 1); }),
              HasSubstr("nothing has written"));
}

TEST(EmulatorTest, RefusesRaces) {
  EXPECT_THAT(Violation([](void**) { TouchShared(0, ThreadNumber() == 0); }),
              HasSubstr("races with a write"));
  EXPECT_THAT(Violation([](void**) {
                TouchShared(ThreadNumber(), true);
                Barrier(&kSite);
                TouchShared(0, ThreadNumber() == 63);
              }),
              HasSubstr("races with a read"));
}

TEST(EmulatorTest, RefusesDivergence) {
  EXPECT_THAT(Violation([](void**) { Barrier(ThreadNumber() < 32 ? &kSite : &kOtherSite); }),
              HasSubstr("thread 32: diverges"));
  EXPECT_THAT(Violation([](void**) {
                int value = 0;
                if (ThreadNumber() != 5) Exchange(&kSite, &value, sizeof value, 1);
              }),
              HasSubstr("thread 5: diverges"));
}

}  // namespace
}  // namespace ingot::emulation
