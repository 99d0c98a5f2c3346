#include "runtime/data/sources/inflate.h"

#define ZLIB_CONST
#include <zlib.h>

#include <memory>
#include <vector>

namespace ingot::data {

Status Inflate(const Extent& packed, Wrapper wrapper, const Consumer& consume) {
  constexpr int kDetectHeader = 32;
  z_stream stream{};
  if (inflateInit2(&stream, wrapper == Wrapper::kNone ? -MAX_WBITS : MAX_WBITS + kDetectHeader) !=
      Z_OK) {
    return Failed("out of memory");
  }
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);

  std::vector<std::byte> unpacked(64 << 10);
  int state = Z_OK;
  INGOT_RETURN_IF_ERROR(packed.ForEachBlock([&](Bytes block) {
    stream.next_in = reinterpret_cast<const Bytef*>(block.data());
    stream.avail_in = block.size();
    do {
      if (state == Z_STREAM_END) inflateReset(&stream);
      stream.next_out = reinterpret_cast<Bytef*>(unpacked.data());
      stream.avail_out = unpacked.size();
      state = inflate(&stream, Z_NO_FLUSH);
      INGOT_RETURN_IF_ERROR(consume(Bytes(unpacked).first(unpacked.size() - stream.avail_out)));
      if (state != Z_OK && state != Z_STREAM_END && state != Z_BUF_ERROR) {
        return BadInput("the compressed data is damaged: {}",
                        stream.msg != nullptr ? stream.msg : zError(state));
      }
    } while (stream.avail_in > 0 || (stream.avail_out == 0 && state == Z_OK));
    return Status();
  }));
  return state == Z_STREAM_END ? Status() : BadInput("the compressed data is cut off");
}

}  // namespace ingot::data
