#include "runtime/job/remote/protocol.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "base/files/file.h"
#include "runtime/job/packet.h"

namespace ingot::job {
namespace {

constexpr uint64_t kAlignment = 64;

// The shape and the name follow it, and then the data. Both parts are padded with zeros.
struct TensorHeader {
  uint64_t type;
  uint64_t rank;
  uint64_t name_bytes;
  uint64_t data_bytes;
};

uint64_t Padded(uint64_t bytes) { return bytes + -bytes % kAlignment; }

}  // namespace

Result<uint64_t> WriteTensorBlock(int file, std::span<const TensorView> tensors) {
  uint64_t offset = 0;
  for (const TensorView& tensor : tensors) {
    std::string head = Pack(TensorHeader{static_cast<uint64_t>(tensor.type), tensor.shape.size(),
                                         tensor.name.size(), tensor.data.size()},
                            AsText(std::as_bytes(tensor.shape)));
    head.append(tensor.name);
    head.resize(Padded(head.size() + 1));
    const std::string padding(-tensor.data.size() % kAlignment, '\0');
    for (const std::span<const std::byte> part : {AsBytes(head), tensor.data, AsBytes(padding)}) {
      INGOT_RETURN_IF_ERROR(WriteBlock(file, part, offset));
      offset += part.size();
    }
  }
  return offset;
}

std::vector<TensorView> ViewTensorBlock(std::span<const std::byte> block) {
  std::vector<TensorView> tensors;
  while (!block.empty()) {
    const auto [header, rest] = Unpack<TensorHeader>(AsText(block));
    const std::span shape(reinterpret_cast<const int64_t*>(rest.begin()), header.rank);
    block = block.subspan(Padded(sizeof(header) + shape.size_bytes() + header.name_bytes + 1));
    tensors.push_back({rest.substr(shape.size_bytes(), header.name_bytes),
                       static_cast<ElementType>(header.type), shape,
                       block.first(header.data_bytes)});
    block = block.subspan(Padded(header.data_bytes));
  }
  return tensors;
}

Status WriteBlock(int file, std::span<const std::byte> block, uint64_t offset) {
  for (size_t done = 0; done < block.size();) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pwrite(file, &block[done], block.size() - done, offset + done));
    if (count < 0) return Failed("cannot pass tensors between ranks: {}", std::strerror(errno));
    done += count;
  }
  return {};
}

Status ReadBlock(int file, std::span<std::byte> block) {
  for (size_t done = 0; done < block.size();) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(file, &block[done], block.size() - done, done));
    if (count <= 0) return Failed("cannot pass tensors between ranks: {}", std::strerror(errno));
    done += count;
  }
  return {};
}

}  // namespace ingot::job
