#include "runtime/cuda/cuda_device.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "runtime/cuda/cuda_program.h"
#include "runtime/cuda/driver/memory.h"
#include "runtime/cuda/driver/stream.h"
#include "runtime/cuda/launcher.h"
#include "runtime/cuda/libraries/library_steps.h"
#include "runtime/cuda/nccl/nccl_engine.h"
#include "runtime/cuda/tensors/caller_stream.h"
#include "runtime/cuda/tensors/input_stage.h"
#include "runtime/cuda/tensors/tensor_pool.h"

namespace ingot::cuda {
namespace {

// Bounds the memory that is pinned for a download.
constexpr size_t kDownloadPieceBytes = size_t{16} << 20;

uint64_t PaddedTotal(std::span<const Bytes> tensors) {
  uint64_t total = 0;
  for (const Bytes tensor : tensors) total += Padded(tensor.size());
  return total;
}

class CudaDevice final : public Device {
 public:
  CudaDevice(const CudaProgram& program, std::unique_ptr<Stream> stream)
      : gpu_(program.gpu()),
        stream_(std::move(stream)),
        launcher_(program, queue_, faults_),
        outputs_(std::make_shared<TensorPool>(program.shared_gpu())) {}

  ~CudaDevice() override {
    if (const Status last = has_unchecked_calls_ ? AwaitCalls() : Status(); !last.ok()) {
      std::fprintf(stderr, "ingot: error: %s\n", last.message().c_str());
    }
    std::ignore = stream_->Wait();
    queue_.DropGraphs();
  }

  Status Start(const manifest::Program& program) {
    INGOT_RETURN_IF_ERROR(faults_.Start(program));
    INGOT_RETURN_IF_ERROR(staged_integer_.Reserve(sizeof(int64_t), "sizes"));
    INGOT_RETURN_IF_ERROR(caller_.Start());
    return launcher_.Start();
  }

  LibraryUse UseOfLibrary(const manifest::KernelStep& step) const override {
    return launcher_.use(step);
  }

  std::unique_ptr<Memory> NewMemory() override { return std::make_unique<DeviceMemory>(*stream_); }

  Result<std::unique_ptr<comm::Engine>> OpenEngine(comm::Membership& membership) override {
    return OpenNcclEngine(queue_, membership);
  }

  std::optional<int> gpu() const override { return gpu_.ordinal(); }

  Status CheckStream(void* stream) const override {
    if (stream == nullptr) return {};
    INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, gpu_.Enter());
    return CheckCallerStream(gpu_, static_cast<CUstream>(stream));
  }

  Status BeginCall(std::span<Bytes> inputs, const CallSetup& setup) override {
    INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, gpu_.Enter());
    // A call that failed may have left work and faults behind.
    INGOT_RETURN_IF_ERROR(queue_.Flush());
    if (has_unchecked_calls_) {
      const bool are_done = gpu_.driver().EventQuery(caller_.done().get()) != CUDA_ERROR_NOT_READY;
      if (are_done || setup.stream == nullptr) INGOT_RETURN_IF_ERROR(AwaitCalls());
    } else if (faults_.are_pending()) {
      INGOT_RETURN_IF_ERROR(faults_.Clear());
    }
    is_on_stream_ = setup.stream != nullptr;
    may_return_early_ = setup.may_return_early;
    stream_->set_throttled(!is_on_stream_);
    queue_.BeginCall(setup.sizes);
    launcher_.set_shares_memory(setup.shares_memory);
    if (is_on_stream_ || setup.shares_memory) {
      INGOT_RETURN_IF_ERROR(
          caller_.Join(is_on_stream_ ? static_cast<CUstream>(setup.stream) : CU_STREAM_LEGACY));
    }
    return inputs_.Place(inputs, setup.on_device);
  }

  Status EndCall(std::span<Bytes> outputs) override {
    INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, gpu_.Enter());
    INGOT_RETURN_IF_ERROR(queue_.Flush());
    const uint64_t total = PaddedTotal(outputs);
    if (is_on_stream_ && total == 0 && (may_return_early_ || !faults_.are_pending())) {
      has_unchecked_calls_ = faults_.are_pending();
      if (has_unchecked_calls_) INGOT_RETURN_IF_ERROR(faults_.Fetch());
      return caller_.Leave();
    }
    INGOT_RETURN_IF_ERROR(inputs_.Prefetch());
    INGOT_RETURN_IF_ERROR(staged_outputs_.Grow(total, "outputs"));
    std::byte* next = staged_outputs_.bytes().data();
    for (Bytes& output : outputs) {
      INGOT_RETURN_IF_ERROR(stream_->Download(output, next));
      output = {next, output.size()};
      next += Padded(output.size());
    }
    return Finish();
  }

  Status AwaitCalls() override {
    INGOT_RETURN_IF_ERROR(stream_->Wait());
    if (!std::exchange(has_unchecked_calls_, false)) return {};
    return faults_.Check().At("an earlier run on a stream has failed");
  }

  Result<std::shared_ptr<DeviceTensor>> NewTensor(uint64_t bytes) override {
    INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, gpu_.Enter());
    return outputs_->Take(bytes, caller_.handle(), caller_.done());
  }

  void Expect(const std::vector<SharedBytes>& memory) override { inputs_.Expect(memory); }

  Status RunKernels(const KernelRun& run) override {
    INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, gpu_.Enter());
    faults_.NoteRun(run);
    return launcher_.Run(run);
  }

  Status AwaitChecks() override { return faults_.are_pending() ? Finish() : Status(); }
  void Abort() override { std::ignore = stream_->Wait(); }

  Status Copy(Bytes from, std::byte* to) override {
    if (from.empty()) return {};
    if (Overlap(from, {to, from.size()})) {
      INGOT_RETURN_IF_ERROR(detour_.Grow(from.size(), "copies"));
      queue_.Add(DeviceCopy{from.data(), detour_.bytes().data(), from.size()});
      from = detour_.bytes().first(from.size());
    }
    queue_.Add(DeviceCopy{from.data(), to, from.size()});
    return {};
  }

  Status Zero(std::span<std::byte> bytes) override {
    return InOrder([&] { return stream_->Zero(bytes); });
  }

  Result<int64_t> ReadInteger(const std::byte* address) override {
    std::byte* staged = staged_integer_.bytes().data();
    INGOT_RETURN_IF_ERROR(
        InOrder([&] { return stream_->Download({address, sizeof(int64_t)}, staged); }));
    INGOT_RETURN_IF_ERROR(Finish());
    return *reinterpret_cast<const int64_t*>(staged);
  }

  Status Upload(Bytes from, std::byte* to) override {
    INGOT_RETURN_IF_ERROR(InOrder([&] { return stream_->Upload(from, to); }));
    return stream_->Wait();
  }

  Status Download(Bytes from, std::byte* to) override {
    for (size_t done = 0; done < from.size(); done += kDownloadPieceBytes) {
      const Bytes piece = from.subspan(done, std::min(kDownloadPieceBytes, from.size() - done));
      INGOT_RETURN_IF_ERROR(staged_download_.Grow(piece.size(), "weights"));
      INGOT_RETURN_IF_ERROR(
          InOrder([&] { return stream_->Download(piece, staged_download_.bytes().data()); }));
      INGOT_RETURN_IF_ERROR(stream_->Wait());
      std::memcpy(to + done, staged_download_.bytes().data(), piece.size());
    }
    return {};
  }

 private:
  // Adds work to the stream itself, after all that the queue holds.
  Status InOrder(const auto& enqueue) {
    INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, gpu_.Enter());
    INGOT_RETURN_IF_ERROR(queue_.Flush());
    return enqueue();
  }

  Status Finish() {
    if (!faults_.are_pending()) return stream_->Wait();
    INGOT_RETURN_IF_ERROR(InOrder([&] { return faults_.Fetch(); }));
    INGOT_RETURN_IF_ERROR(stream_->Wait());
    const Status checked = faults_.Check();
    return std::exchange(has_unchecked_calls_, false)
               ? checked.At("this run, or an earlier one on a stream, has failed")
               : checked;
  }

  const Gpu& gpu_;
  std::unique_ptr<Stream> stream_;
  WorkQueue queue_{*stream_};
  CallerStream caller_{*stream_};
  InputStage inputs_{*stream_};
  Faults faults_{*stream_};
  DeviceMemory detour_{*stream_};  // For a copy whose ends overlap.
  PinnedMemory staged_outputs_{*stream_};
  PinnedMemory staged_integer_{*stream_};
  PinnedMemory staged_download_{*stream_};
  Launcher launcher_;
  std::shared_ptr<TensorPool> outputs_;

  bool is_on_stream_ = false;  // Of the present call, as the next is.
  bool may_return_early_ = false;
  bool has_unchecked_calls_ = false;  // Whether calls that returned early may have faults.
};

}  // namespace

Result<std::unique_ptr<Device>> OpenCudaDevice(const CudaProgram& program) {
  INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, program.gpu().Enter());
  INGOT_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, Stream::Create(program.gpu()));
  auto device = std::make_unique<CudaDevice>(program, std::move(stream));
  INGOT_RETURN_IF_ERROR(device->Start(program.program()));
  return device;
}

}  // namespace ingot::cuda
