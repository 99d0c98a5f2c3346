#include "runtime/data/testing/test_files.h"

#include <turbojpeg.h>
#define ZLIB_CONST
#include <zlib.h>

#include <filesystem>
#include <fstream>

#include "base/files/temporary_directory.h"

namespace ingot::data {
namespace {

std::string Varint(uint64_t number) {
  if (number < 128) return {static_cast<char>(number)};
  return static_cast<char>(number | 128) + Varint(number >> 7);
}

std::string Field(int number, const std::string& contents) {
  return Varint(number << 3 | 2) + Varint(contents.size()) + contents;
}

std::string WithChecksum(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc % 2 == 1 ? (crc >> 1) ^ 0x82f63b78 : crc >> 1;
  }
  return bytes + RawBytes<uint32_t>({(~crc >> 15 | ~crc << 17) + 0xa282ead8});
}

std::string Deflate(std::string_view bytes, int window_bits) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace

std::string BytesList(const std::vector<std::string>& strings) {
  std::string list;
  for (const std::string& bytes : strings) list += Field(1, bytes);
  return Field(1, list);
}

std::string FloatList(const std::vector<float>& numbers, bool packed) {
  if (packed) return Field(2, Field(1, RawBytes(numbers)));
  std::string list;
  for (const float number : numbers) list += '\x0d' + RawBytes<float>({number});
  return Field(2, list);
}

std::string Int64List(const std::vector<int64_t>& numbers, bool packed) {
  std::string list;
  for (const int64_t number : numbers) list += (packed ? "" : "\x08") + Varint(number);
  return Field(3, packed ? Field(1, list) : list);
}

std::string Example(const std::map<std::string, std::string>& features) {
  std::string map;
  for (const auto& [name, feature] : features) map += Field(1, Field(1, name) + Field(2, feature));
  return Field(1, map);
}

std::string FrameHeader(uint64_t length) { return WithChecksum(RawBytes<uint64_t>({length})); }

std::string Frames(const std::vector<std::string>& payloads) {
  std::string file;
  for (const std::string& payload : payloads) {
    file += FrameHeader(payload.size()) + WithChecksum(payload);
  }
  return file;
}

std::string Gzip(std::string_view bytes) { return Deflate(bytes, MAX_WBITS + 16); }
std::string Zlib(std::string_view bytes) { return Deflate(bytes, MAX_WBITS); }

std::string Jpeg(std::string_view pixels, int height, int width, bool progressive) {
  const size_t channels = pixels.size() / height / width;
  tjhandle encoder = tj3Init(TJINIT_COMPRESS);
  tj3Set(encoder, TJPARAM_QUALITY, 100);
  tj3Set(encoder, TJPARAM_SUBSAMP, channels == 1 ? TJSAMP_GRAY : TJSAMP_444);
  tj3Set(encoder, TJPARAM_PROGRESSIVE, progressive);
  const TJPF format = channels == 1 ? TJPF_GRAY : channels == 3 ? TJPF_RGB : TJPF_CMYK;
  unsigned char* data = nullptr;
  size_t size = 0;
  tj3Compress8(encoder, reinterpret_cast<const unsigned char*>(pixels.data()), width, /*pitch=*/0,
               height, format, &data, &size);
  std::string jpeg(data, data + size);
  tj3Free(data);
  tj3Destroy(encoder);
  return jpeg;
}

std::string PathOf(std::string_view name) {
  static const Result<TemporaryDirectory> kFolder = TemporaryDirectory::Create();
  return kFolder->PathOf(name);
}

std::string Save(std::string_view name, std::string_view contents) {
  std::string path = PathOf(name);
  // A new file stays in memory, where one that is overwritten may be flushed to the disk.
  std::filesystem::remove(path);
  std::ofstream(path) << contents;
  return path;
}

Result<std::vector<Batch>> ReadAll(const BatchOptions& options) {
  INGOT_ASSIGN_OR_RETURN(const std::unique_ptr<Batches> batches, Batches::Open(options));
  std::vector<Batch> all;
  while (true) {
    INGOT_ASSIGN_OR_RETURN(std::optional<Batch> batch, batches->Next());
    if (!batch) return all;
    all.push_back(*std::move(batch));
  }
}

}  // namespace ingot::data
