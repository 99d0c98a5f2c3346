#include "formats/tensors/npy.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <numeric>

#include "base/files/file.h"
#include "formats/tensors/tensor_file.h"

namespace ingot {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;

std::string DataPath(const std::string& name) { return "formats/tensors/testdata/" + name; }

std::string Saved(std::string_view contents) {
  const std::string path = ::testing::TempDir() + "saved";
  std::filesystem::remove(path);
  EXPECT_TRUE(WriteFile(path, AsBytes(contents)).ok());
  return path;
}

template <typename T>
std::span<const T> Values(const Tensor& tensor) {
  EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data.bytes.data()) % sizeof(T), 0);
  return {reinterpret_cast<const T*>(tensor.data.bytes.data()),
          tensor.data.bytes.size() / sizeof(T)};
}

// The arrays of npy_test_data.py.
void ExpectSampleArrays(const Result<std::vector<Tensor>>& tensors) {
  ASSERT_TRUE(tensors.ok()) << tensors.status().message();
  ASSERT_EQ(tensors->size(), 6);
  std::vector<int32_t> counting(24);
  std::iota(counting.begin(), counting.end(), 0);
  for (const Tensor& tensor : std::span(*tensors).first(4)) {
    EXPECT_EQ(TypeText(tensor.type, tensor.shape), "i32[2,3,4]") << tensor.name;
    EXPECT_THAT(Values<int32_t>(tensor), ElementsAreArray(counting)) << tensor.name;
  }
  EXPECT_EQ(tensors->front().name, "/layer.0/größe:0");
  const Tensor& scalar = (*tensors)[4];
  EXPECT_EQ(TypeText(scalar.type, scalar.shape), "f64[]");
  EXPECT_THAT(Values<double>(scalar), ElementsAre(2.5));
  EXPECT_EQ(TypeText(tensors->back().type, tensors->back().shape), "bool[0,3]");
}

std::string RefusalOfHeader(const std::string& dictionary) {
  const std::string length = {static_cast<char>(dictionary.size()), 0, 0, 0};
  return ReadTensors(Saved(std::string("\x93NUMPY\2\0", 8) + length + dictionary))
      .status()
      .message();
}

TEST(NpzTest, ReadsStoredMembers) { ExpectSampleArrays(ReadTensors(DataPath("stored.npz"))); }
TEST(NpzTest, ReadsDeflatedMembers) { ExpectSampleArrays(ReadTensors(DataPath("deflated.npz"))); }
TEST(NpzTest, ReadsZip64) { ExpectSampleArrays(ReadTensors(DataPath("zip64.npz"))); }

TEST(NpzTest, ReadsWhatItWrites) {
  const std::string path = ::testing::TempDir() + "written.npz";
  ASSERT_TRUE(WriteNpz(path, Views(*ReadTensors(DataPath("stored.npz")))).ok());
  ExpectSampleArrays(ReadTensors(path));
}

TEST(NpzTest, RefusesEveryCut) {
  const std::string good = *ReadFile(DataPath("deflated.npz"));
  for (size_t size = 2; size < good.size(); ++size) {
    EXPECT_THAT(ReadTensors(Saved(good.substr(0, size))).status().message(), HasSubstr("cut off"));
  }
}

TEST(NpzTest, AnAlteredByteNeverChangesAValue) {
  for (const char* name : {"deflated.npz", "zip64.npz"}) {
    const std::string good = *ReadFile(DataPath(name));
    const std::vector<Tensor> expected = *ReadTensors(DataPath(name));
    for (size_t position = 0; position < good.size(); ++position) {
      std::string altered = good;
      altered[position] ^= 0x40;
      const Result<std::vector<Tensor>> tensors = ReadTensors(Saved(altered));
      if (!tensors.ok()) continue;
      for (size_t i = 0; i < tensors->size(); ++i) {
        EXPECT_EQ(AsText((*tensors)[i].data.bytes), AsText(expected[i].data.bytes)) << position;
      }
    }
  }
}

TEST(NpyTest, WritesTheBytesThatNumpyDoes) {
  const std::string path = ::testing::TempDir() + "written.npy";
  ASSERT_TRUE(WriteNpy(path, ReadTensor(DataPath("matrix.npy"), "x")->View()).ok());
  EXPECT_EQ(*ReadFile(path), *ReadFile(DataPath("matrix.npy")));
}

TEST(NpyTest, RefusesEveryCut) {
  const std::string good = *ReadFile(DataPath("matrix.npy"));
  for (size_t size = 6; size < good.size(); ++size) {
    EXPECT_THAT(ReadTensors(Saved(good.substr(0, size))).status().message(), HasSubstr("cut off"));
  }
}

TEST(NpyTest, RefusesPickles) {
  EXPECT_THAT(ReadTensors(DataPath("objects.npy")).status().message(), HasSubstr("pickled"));
}

TEST(NpyTest, RefusesHeadersThatItCannotUse) {
  EXPECT_THAT(RefusalOfHeader("{'shape': (1,), 'fortran_order': False, 'descr': '<c8'}"),
              HasSubstr("dtype <c8"));
  EXPECT_THAT(RefusalOfHeader("{'descr': [('a', '<f4')]}"), HasSubstr("structured"));
  EXPECT_THAT(RefusalOfHeader("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}"),
              HasSubstr("impossible"));
  EXPECT_THAT(RefusalOfHeader("{'descr': '<f4', 'shape': (1,"), HasSubstr("malformed"));
}

}  // namespace
}  // namespace ingot
