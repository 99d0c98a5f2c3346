#include "runtime/cuda/nccl/nccl_api.h"

#include <algorithm>
#include <functional>

#include "runtime/cuda/shared_library.h"

namespace ingot::cuda {
namespace {

using comm::Side;
using comm::Transfer;

ncclDataType_t DataType(ElementType type) {
  // clang-format off
  switch (type) {
    case ElementType::kF16: return ncclFloat16;
    case ElementType::kBF16: return ncclBfloat16;
    case ElementType::kF32: return ncclFloat32;
    case ElementType::kF64: return ncclFloat64;
    case ElementType::kI32: return ncclInt32;
    case ElementType::kI64: return ncclInt64;
    case ElementType::kU32: return ncclUint32;
    case ElementType::kU64: return ncclUint64;
    default:                return ncclUint8;
  }
  // clang-format on
}

bool IsEven(const Side& side) {
  return std::ranges::adjacent_find(side.counts, std::not_equal_to()) == side.counts.end();
}

// NCCL's own collectives take only blocks of one size. Others go one by one, within a group.
Status AddCalls(const Nccl& nccl, const Transfer& transfer, ncclComm_t communicator,
                cudaStream_t stream) {
  const Side& from = transfer.source;
  const Side& to = transfer.result;
  const ncclDataType_t type = DataType(transfer.type);
  const auto for_each_block = [&](const Side& side, const auto& call) {
    for (int member = 0; member < std::ssize(side.counts); ++member) {
      if (side.counts[member] == 0) continue;
      std::byte* block = side.data + side.offsets[member] * ByteSize(transfer.type);
      INGOT_RETURN_IF_ERROR(nccl.Check(call(block, side.counts[member], member)));
    }
    return Status();
  };
  switch (transfer.kind) {
    case Transfer::Kind::kAllReduce:
      return nccl.Check(
          nccl.AllReduce(from.data, to.data, to.count, type, ncclSum, communicator, stream));
    case Transfer::Kind::kReduceScatter:
      if (IsEven(from)) {
        return nccl.Check(
            nccl.ReduceScatter(from.data, to.data, to.count, type, ncclSum, communicator, stream));
      }
      return for_each_block(from, [&](std::byte* block, size_t count, int member) {
        return nccl.Reduce(block, to.data, count, type, ncclSum, member, communicator, stream);
      });
    case Transfer::Kind::kAllGather:
      if (IsEven(to)) {
        return nccl.Check(
            nccl.AllGather(from.data, to.data, from.count, type, communicator, stream));
      }
      return for_each_block(to, [&](std::byte* block, size_t count, int member) {
        return nccl.Broadcast(from.data, block, count, type, member, communicator, stream);
      });
    case Transfer::Kind::kAllToAll:
      break;
  }
  INGOT_RETURN_IF_ERROR(for_each_block(from, [&](std::byte* block, size_t count, int member) {
    return nccl.Send(block, count, type, member, communicator, stream);
  }));
  return for_each_block(to, [&](std::byte* block, size_t count, int member) {
    return nccl.Recv(block, count, type, member, communicator, stream);
  });
}

}  // namespace

Result<Nccl> Nccl::Load() {
  const std::string name = "libnccl.so.2";
  const Result<SharedLibrary> library = OpenSharedLibrary(std::span(&name, 1));
  if (!library.ok()) {
    return BadInput(
        "several GPUs need NCCL, and {}; install it, or name its folder in INGOT_CUDA_PATH",
        library.status().message());
  }
  Nccl nccl;
#define INGOT_FIND(name) INGOT_RETURN_IF_ERROR(library->Find("nccl" #name, nccl.name));
  INGOT_NCCL_FUNCTIONS(INGOT_FIND)
#undef INGOT_FIND
  return nccl;
}

Status Nccl::Check(ncclResult_t result) const {
  if (result == ncclSuccess || result == ncclInProgress) return {};
  return Failed("NCCL: {}", GetErrorString(result));
}

Status Nccl::Enqueue(const Transfer& transfer, ncclComm_t communicator, cudaStream_t stream) const {
  INGOT_RETURN_IF_ERROR(Check(GroupStart()));
  const Status added = AddCalls(*this, transfer, communicator, stream);
  const Status ended = Check(GroupEnd());
  return added.ok() ? ended : added;
}

}  // namespace ingot::cuda
