#include "runtime/cuda/nccl/nccl_engine.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "base/option.h"
#include "runtime/comm/outcomes.h"
#include "runtime/comm/waiting.h"
#include "runtime/cuda/nccl/nccl_api.h"

namespace ingot::cuda {
namespace {

// What a channel is to the engine.
struct Line {
  ncclComm_t communicator = nullptr;
  Gpu::Owned<CUevent> ready;  // The kernels before the transfer are done.
  Gpu::Owned<CUevent> done;
  std::string_view what;
  bool unfinished = false;  // As far as the host knows.
};

class NcclEngine final : public comm::Engine {
 public:
  NcclEngine(const Nccl& nccl, Stream& kernels, std::unique_ptr<Stream> transfers,
             comm::Membership& membership)
      : nccl_(nccl), kernels_(kernels), transfers_(std::move(transfers)), membership_(membership) {
    kernels_.BeforeEachWait([this] { return AwaitTransfers(); });
  }

  // Unlike destroying a communicator, aborting it waits for no other rank.
  ~NcclEngine() override {
    kernels_.BeforeEachWait(nullptr);
    std::ignore = gpu().Enter();
    AbortCommunicators();
  }

  Result<std::unique_ptr<comm::Channel>> Open(std::span<const int64_t> members) override;

  Status Start(Line& line, const comm::Transfer& transfer) {
    INGOT_RETURN_IF_ERROR(gpu().Enter());
    line.what = transfer.what;
    line.unfinished = true;
    INGOT_RETURN_IF_ERROR(
        kernels_.Enqueued(driver().EventRecord(line.ready.get(), kernels_.handle()), kOrdering));
    INGOT_RETURN_IF_ERROR(transfers_->Follow(line.ready.get()));
    INGOT_RETURN_IF_ERROR(
        GiveUpOn(nccl_.Enqueue(transfer, line.communicator, transfers_->handle())));
    INGOT_RETURN_IF_ERROR(AwaitCommunicators(line.what));
    return driver().Check(driver().EventRecord(line.done.get(), transfers_->handle()), kOrdering);
  }

  Status MakeKernelsFollow(Line& line) {
    followed_.push_back(&line);
    return kernels_.Follow(line.done.get());
  }

  // Other ranks may never do their part of an unfinished transfer.
  void Close(const Line& line) {
    if (line.unfinished) GiveUp();
  }

 private:
  static constexpr std::string_view kStarting = "the start of NCCL";
  static constexpr std::string_view kOrdering = "order the work on the GPU";

  const Gpu& gpu() const { return kernels_.gpu(); }
  const Driver& driver() const { return kernels_.driver(); }

  Result<Gpu::Owned<CUevent>> NewEvent() const {
    CUevent event = nullptr;
    INGOT_RETURN_IF_ERROR(driver().Check(driver().EventCreate(&event, CU_EVENT_DISABLE_TIMING),
                                         "create a CUDA event"));
    return gpu().Own(event, driver().EventDestroy);
  }

  // The first member makes the identity that the others join.
  Result<ncclUniqueId> AgreeOnIdentity(std::span<const int64_t> members) {
    ncclUniqueId id{};
    const auto offer = [&]() -> Result<std::string> {
      if (members.front() == membership_.rank())
        INGOT_RETURN_IF_ERROR(nccl_.Check(nccl_.GetUniqueId(&id)));
      return std::string(id.internal, sizeof(id.internal));
    };
    const comm::Waiting waiting(&membership_, kStarting);
    INGOT_ASSIGN_OR_RETURN(const auto offers,
                           comm::ExchangeOutcomes(&membership_, "nccl", offer()));
    offers[members.front()].copy(id.internal, sizeof(id.internal));
    return id;
  }

  Status Connect(std::span<const int64_t> members, ncclComm_t& communicator) {
    INGOT_ASSIGN_OR_RETURN(const ncclUniqueId id, AgreeOnIdentity(members));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    const auto self = std::ranges::find(members, membership_.rank()) - members.begin();
    INGOT_RETURN_IF_ERROR(GiveUpOn(nccl_.Check(nccl_.CommInitRankConfig(
        &communicator, static_cast<int>(members.size()), id, static_cast<int>(self), &config))));
    ncclResult_t state = ncclInProgress;
    INGOT_RETURN_IF_ERROR(GiveUpOn(comm::Await(membership_, kStarting, [&]() -> Result<bool> {
      INGOT_RETURN_IF_ERROR(nccl_.Check(nccl_.CommGetAsyncError(communicator, &state)));
      return state != ncclInProgress;
    })));
    if (state != ncclInvalidUsage)
      return GiveUpOn(comm::Explain(membership_, kStarting, nccl_.Check(state)));
    return GiveUpOn(
        BadInput("NCCL refuses to start on {}; each rank needs a GPU of its own, so check {} and "
                 "DEVICE_ID. NCCL_DEBUG=WARN shows more",
                 gpu().name(), Option("device")));
  }

  // Whether none is in progress. A failed transfer may never end, and shows only here.
  Result<bool> PollCommunicators() const {
    bool idle = true;
    for (const auto& [members, communicator] : communicators_) {
      ncclResult_t state = ncclSuccess;
      INGOT_RETURN_IF_ERROR(nccl_.Check(nccl_.CommGetAsyncError(communicator, &state)));
      INGOT_RETURN_IF_ERROR(nccl_.Check(state));
      idle = idle && state == ncclSuccess;
    }
    return idle;
  }

  Status AwaitCommunicators(std::string_view what) {
    return GiveUpOn(comm::Await(membership_, what, [&] { return PollCommunicators(); }));
  }

  // The waits for other ranks, one by one, so that each has its own name and deadline.
  Status AwaitTransfers() {
    INGOT_RETURN_IF_ERROR(failure_);
    INGOT_RETURN_IF_ERROR(gpu().Enter());
    for (Line* line : followed_) {
      const Status status = comm::Await(membership_, line->what, [&]() -> Result<bool> {
        const CUresult result = driver().EventQuery(line->done.get());
        if (result == CUDA_SUCCESS) return true;
        if (result != CUDA_ERROR_NOT_READY)
          return driver().Check(result, "finish the work on the GPU");
        INGOT_RETURN_IF_ERROR(PollCommunicators().status());
        return false;
      });
      if (!status.ok()) return GiveUpOn(status);
      line->unfinished = false;
    }
    followed_.clear();
    return {};
  }

  Status GiveUpOn(Status status) {
    if (status.ok()) return status;
    GiveUp();
    failure_ = status;
    return status;
  }

  void GiveUp() {
    AbortCommunicators();
    followed_.clear();
    gpu().Abandon();
  }

  void AbortCommunicators() {
    for (const auto& [members, communicator] : std::exchange(communicators_, {})) {
      if (communicator != nullptr) nccl_.CommAbort(communicator);
    }
  }

  Nccl nccl_;
  Stream& kernels_;
  std::unique_ptr<Stream> transfers_;
  comm::Membership& membership_;
  std::map<std::vector<int64_t>, ncclComm_t> communicators_;  // By their members.
  Status failure_;
  std::vector<Line*> followed_;  // Those that the kernels wait for, in order.
};

class NcclChannel final : public comm::Channel {
 public:
  NcclChannel(NcclEngine& engine, Line line) : engine_(engine), line_(std::move(line)) {}
  ~NcclChannel() override { engine_.Close(line_); }

  Status Start(const comm::Transfer& transfer) override { return engine_.Start(line_, transfer); }

  Result<bool> Test() override {
    INGOT_RETURN_IF_ERROR(engine_.MakeKernelsFollow(line_));
    return true;
  }

 private:
  NcclEngine& engine_;
  Line line_;
};

Result<std::unique_ptr<comm::Channel>> NcclEngine::Open(std::span<const int64_t> members) {
  INGOT_RETURN_IF_ERROR(gpu().Enter());
  const auto [entry, is_new] = communicators_.try_emplace({members.begin(), members.end()});
  if (is_new) INGOT_RETURN_IF_ERROR(Connect(members, entry->second));
  Line line{entry->second};
  INGOT_ASSIGN_OR_RETURN(line.ready, NewEvent());
  INGOT_ASSIGN_OR_RETURN(line.done, NewEvent());
  return std::make_unique<NcclChannel>(*this, std::move(line));
}

}  // namespace

Result<std::unique_ptr<comm::Engine>> OpenNcclEngine(Stream& kernels,
                                                     comm::Membership& membership) {
  INGOT_ASSIGN_OR_RETURN(const Nccl nccl, Nccl::Load());
  INGOT_RETURN_IF_ERROR(kernels.gpu().Enter());
  INGOT_ASSIGN_OR_RETURN(std::unique_ptr<Stream> transfers, Stream::Create(kernels.gpu()));
  return std::make_unique<NcclEngine>(nccl, kernels, std::move(transfers), membership);
}

}  // namespace ingot::cuda
