// Data files for tests, written with none of the reader's code.

#ifndef INGOT_RUNTIME_DATA_TESTING_TEST_FILES_H_
#define INGOT_RUNTIME_DATA_TESTING_TEST_FILES_H_

#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/data/batches.h"

namespace ingot::data {

// Each of these is a serialized tf.train.Feature.
std::string BytesList(const std::vector<std::string>& strings);
std::string FloatList(const std::vector<float>& numbers, bool packed = true);
std::string Int64List(const std::vector<int64_t>& numbers, bool packed = true);

std::string Example(const std::map<std::string, std::string>& features);
std::string FrameHeader(uint64_t length);
std::string Frames(const std::vector<std::string>& payloads);
std::string Gzip(std::string_view bytes);
std::string Zlib(std::string_view bytes);

// `pixels` are [height, width, channels]: grey, RGB or inverted CMYK.
std::string Jpeg(std::string_view pixels, int height, int width, bool progressive = false);

template <typename T>
std::string RawBytes(const std::vector<T>& elements) {
  return {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T)};
}

template <typename T>
std::vector<T> ValuesOf(const Tensor& tensor) {
  const auto* const first = reinterpret_cast<const T*>(tensor.data.bytes.data());
  const size_t count = tensor.data.bytes.size() / ByteSize(tensor.type);
  return {first, first + count};
}

// These lie in a folder that goes when the process ends.
std::string PathOf(std::string_view name);
std::string Save(std::string_view name, std::string_view contents);

// Every batch up to the last epoch, or the first error.
Result<std::vector<Batch>> ReadAll(const BatchOptions& options);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_TESTING_TEST_FILES_H_
