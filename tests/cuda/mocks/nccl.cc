// NCCL's mock. Its ranks are processes, and their messages are files.
//
// It is as late as a non-blocking communicator may be: a group reaches its stream only once the
// communicator has been polled. Ranks whose calls differ break a rule, where NCCL would hang.

#include <nccl.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "tests/cuda/mocks/elements.h"
#include "tests/cuda/mocks/rules.h"

using ingot::mocks::Fails;
using ingot::mocks::LoadedDriver;
using ingot::mocks::Log;
using ingot::mocks::Require;
using ingot::mocks::Setting;

namespace {

// One rank's end of the ordered messages between each two.
class Mailbox {
 public:
  Mailbox(std::string prefix, int rank, int size)
      : prefix_(std::move(prefix)), rank_(rank), sent_(size), received_(size) {}

  int rank() const { return rank_; }
  int size() const { return static_cast<int>(sent_.size()); }

  void Send(int to, std::string_view message) {
    const std::string path = std::format("{}-{}-{}-{}", prefix_, rank_, to, sent_[to]++);
    std::ofstream(path + ".part", std::ios::binary) << message;
    std::filesystem::rename(path + ".part", path);
  }

  std::optional<std::string> Receive(int from) {
    const std::string path = std::format("{}-{}-{}-{}", prefix_, from, rank_, received_[from]);
    std::ifstream file(path, std::ios::binary);
    if (!file) return std::nullopt;
    ++received_[from];
    std::string message(std::filesystem::file_size(path), '\0');
    file.read(message.data(), std::ssize(message));
    std::filesystem::remove(path);
    return message;
  }

 private:
  std::string prefix_;
  int rank_;
  std::vector<int> sent_;
  std::vector<int> received_;
};

// What a call sends to one peer, or receives from one.
struct Piece {
  std::string call;  // All that the two sides must agree on.
  int peer;
  char* data;
  size_t bytes;
  std::optional<ncclDataType_t> added_as;  // If not, it overwrites.
};

struct Group {
  ncclComm_t communicator = nullptr;
  cudaStream_t stream = nullptr;
  std::vector<Piece> sends;
  std::vector<Piece> receives;
  size_t sent = 0;
  size_t received = 0;
};

template <typename Visit>
auto VisitType(ncclDataType_t type, const Visit& visit) {
  if (type == ncclFloat32) return visit(float{});
  if (type == ncclFloat16 || type == ncclBfloat16) return visit(uint16_t{});
  if (type == ncclFloat64) return visit(double{});
  if (type == ncclInt32 || type == ncclUint32) return visit(uint32_t{});
  if (type == ncclInt64 || type == ncclUint64) return visit(uint64_t{});
  Require(type == ncclUint8, "the mock lacks NCCL's type {}", int{type});
  return visit(uint8_t{});
}

void Deliver(const Piece& piece, std::string_view message) {
  const std::string_view call = message.substr(0, message.find('\n'));
  Require(call == piece.call, "rank {} calls {}, and its peer {}", piece.peer, call, piece.call);
  const char* data = message.data() + call.size() + 1;
  if (!piece.added_as) {
    std::memcpy(piece.data, data, piece.bytes);
    return;
  }
  if (piece.added_as == ncclFloat16 || piece.added_as == ncclBfloat16) {
    using ingot::mocks::Element;
    const Element type = piece.added_as == ncclFloat16 ? Element::kF16 : Element::kBF16;
    std::vector<uint16_t> terms(piece.bytes / 2);
    std::memcpy(terms.data(), data, piece.bytes);
    for (int64_t i = 0; i < std::ssize(terms); ++i)
      Store(type, piece.data, i, Load(type, piece.data, i) + Load(type, terms.data(), i));
    return;
  }
  VisitType(*piece.added_as, [&]<typename T>(T term) {
    for (size_t i = 0; i < piece.bytes / sizeof(T); ++i) {
      std::memcpy(&term, data + i * sizeof(T), sizeof(T));
      reinterpret_cast<T*>(piece.data)[i] += term;
    }
  });
}

// Returns whether all is done.
bool Advance(Group& group, Mailbox& mailbox) {
  for (; group.sent < group.sends.size(); ++group.sent) {
    const Piece& piece = group.sends[group.sent];
    mailbox.Send(piece.peer, piece.call + '\n' + std::string(piece.data, piece.bytes));
  }
  for (; group.received < group.receives.size(); ++group.received) {
    const Piece& piece = group.receives[group.received];
    const std::optional<std::string> message = mailbox.Receive(piece.peer);
    if (!message) return false;
    Deliver(piece, *message);
  }
  return true;
}

std::set<ncclComm_t> communicators;
std::optional<Group> open_group;

}  // namespace

struct ncclComm {
  std::shared_ptr<Mailbox> mailbox;
  int device = 0;
  ncclResult_t state = ncclInProgress;
  bool polled = false;
  std::vector<std::string> devices;  // Of the ranks that have been heard from.
  std::optional<Group> unlaunched;
  bool has_launched = false;
};

namespace {

ncclComm& Use(ncclComm_t communicator) {
  Require(communicators.contains(communicator), "a communicator is null or has been aborted");
  return *communicator;
}

ncclResult_t Connect(ncclComm& communicator) {
  std::vector<std::string>& devices = communicator.devices;
  while (std::ssize(devices) < communicator.mailbox->size()) {
    const auto device = communicator.mailbox->Receive(static_cast<int>(devices.size()));
    if (!device) return ncclInProgress;
    devices.push_back(*device);
  }
  const bool distinct = std::set(devices.begin(), devices.end()).size() == devices.size();
  return distinct ? ncclSuccess : ncclInvalidUsage;
}

ncclResult_t Launch(ncclComm& communicator, Group launched) {
  // Ranks must agree on whether a call is captured.
  if (LoadedDriver().IsCapturing(launched.stream)) {
    for (std::vector<Piece>* pieces : {&launched.sends, &launched.receives}) {
      for (Piece& piece : *pieces) piece.call += " in a graph";
    }
  }
  LoadedDriver().EnqueueUntilDone(
      launched.stream, [launched, mailbox = std::weak_ptr(communicator.mailbox)] {
        return [group = launched, mailbox]() mutable {
          return mailbox.expired() || (!Fails("network") && Advance(group, *mailbox.lock()));
        };
      });
  communicator.has_launched = true;
  return ncclSuccess;
}

// Adds the pieces of one call to the open group.
class Call {
 public:
  Call(std::string_view name, size_t count, ncclDataType_t type, int root, ncclComm_t communicator,
       cudaStream_t stream)
      : mailbox_(*Use(communicator).mailbox),
        type_(type),
        bytes_(count * VisitType(type, [](auto value) { return sizeof(value); })),
        text_(std::format("{}({} of type {}, root {})", name, count, int{type}, root)) {
    Require(communicator->state == ncclSuccess, "{} needs a communicator that is ready", name);
    Require(LoadedDriver().CurrentDevice() == communicator->device, "{} is on another GPU", name);
    Require(open_group && (!open_group->communicator || (open_group->communicator == communicator &&
                                                         open_group->stream == stream)),
            "the mock has only groups, each on one communicator and stream");
    if (!open_group) return;
    open_group->communicator = communicator;
    open_group->stream = stream;
    Log(std::format("nccl {}", name));
  }

  int rank() const { return mailbox_.rank(); }
  int size() const { return mailbox_.size(); }

  void Send(int peer, const void* data, size_t block = 0) const {
    Add(&Group::sends, peer, data, block, std::nullopt);
  }
  void Receive(int peer, void* data, size_t block = 0) const {
    Add(&Group::receives, peer, data, block, std::nullopt);
  }
  void ReceiveSum(void* data, ncclRedOp_t operation) const {
    Require(operation == ncclSum, "the mock only sums");
    Receive(0, data);
    for (int peer = 1; peer < size(); ++peer) Add(&Group::receives, peer, data, 0, type_);
  }

 private:
  void Add(std::vector<Piece> Group::* list, int peer, const void* data, size_t block,
           std::optional<ncclDataType_t> added_as) const {
    Require(peer >= 0 && peer < size(), "{}: there is no rank {}", text_, peer);
    char* start = static_cast<char*>(const_cast<void*>(data)) + block * bytes_;
    LoadedDriver().RequireOnDevice(start, bytes_, text_);
    if (open_group) ((*open_group).*list).push_back({text_, peer, start, bytes_, added_as});
  }

  Mailbox& mailbox_;
  ncclDataType_t type_;
  size_t bytes_;
  std::string text_;
};

}  // namespace

const char* ncclGetErrorString(ncclResult_t result) { return "an error from NCCL's mock"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static int count = 0;
  const std::string prefix =
      std::format("{}/nccl-{}-{}", Setting("TMPDIR", "/tmp"), getpid(), ++count);
  Require(prefix.size() < sizeof(id->internal), "TMPDIR is too long for NCCL's mock");
  *id = {};
  prefix.copy(id->internal, prefix.size());
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* communicator, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  Require(config->magic == NCCL_API_MAGIC, "a configuration starts as NCCL_CONFIG_INITIALIZER");
  Require(config->blocking == 0, "a blocking communicator waits with no deadline");
  Require(!open_group, "a group cannot mix a start with collectives");
  Require(id.internal[0] != '\0' && rank >= 0 && rank < size, "the id or the rank is wrong");
  const auto mailbox = std::make_shared<Mailbox>(id.internal, rank, size);
  *communicator = new ncclComm{mailbox, LoadedDriver().CurrentDevice()};
  communicators.insert(*communicator);
  for (int peer = 0; peer < size; ++peer)
    mailbox->Send(peer, std::to_string((*communicator)->device));
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t* state) {
  ncclComm& communicator = Use(handle);
  if (communicator.state != ncclInProgress) {
    if (communicator.has_launched && Fails("network")) communicator.state = ncclRemoteError;
  } else if (communicator.polled = !communicator.polled; !communicator.polled) {
    std::optional<Group> group = std::exchange(communicator.unlaunched, std::nullopt);
    communicator.state = group ? Launch(communicator, *std::move(group)) : Connect(communicator);
  }
  *state = communicator.state;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  Require(!LoadedDriver().HasGraphs(), "to abort waits for ever while a graph has its collectives");
  delete &Use(communicator);
  communicators.erase(communicator);
  Log("nccl abort");
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  Require(!open_group, "the mock has no nested groups");
  open_group.emplace();
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  const std::optional<Group> group = std::exchange(open_group, std::nullopt);
  Require(group.has_value(), "no group is open");
  if (!group || group->communicator == nullptr) return ncclSuccess;
  group->communicator->unlaunched = group;
  return group->communicator->state = ncclInProgress;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
  const Call call("AllReduce", count, type, 0, communicator, stream);
  for (int peer = 0; peer < call.size(); ++peer) call.Send(peer, from);
  call.ReceiveSum(to, operation);
  return ncclSuccess;
}

ncclResult_t ncclReduceScatter(const void* from, void* to, size_t count, ncclDataType_t type,
                               ncclRedOp_t operation, ncclComm_t communicator,
                               cudaStream_t stream) {
  const Call call("ReduceScatter", count, type, 0, communicator, stream);
  for (int peer = 0; peer < call.size(); ++peer) call.Send(peer, from, peer);
  call.ReceiveSum(to, operation);
  return ncclSuccess;
}

ncclResult_t ncclReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                        ncclRedOp_t operation, int root, ncclComm_t communicator,
                        cudaStream_t stream) {
  const Call call("Reduce", count, type, root, communicator, stream);
  call.Send(root, from);
  if (call.rank() == root) call.ReceiveSum(to, operation);
  return ncclSuccess;
}

ncclResult_t ncclAllGather(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream) {
  const Call call("AllGather", count, type, 0, communicator, stream);
  for (int peer = 0; peer < call.size(); ++peer) {
    call.Send(peer, from);
    call.Receive(peer, to, peer);
  }
  return ncclSuccess;
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t communicator, cudaStream_t stream) {
  const Call call("Broadcast", count, type, root, communicator, stream);
  for (int peer = 0; call.rank() == root && peer < call.size(); ++peer) call.Send(peer, from);
  call.Receive(root, to);
  return ncclSuccess;
}

ncclResult_t ncclSend(const void* from, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  Call("SendRecv", count, type, 0, communicator, stream).Send(peer, from);
  return ncclSuccess;
}

ncclResult_t ncclRecv(void* to, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  Call("SendRecv", count, type, 0, communicator, stream).Receive(peer, to);
  return ncclSuccess;
}
