#include "runtime/cuda/cuda_device.h"

#include <algorithm>
#include <cstring>

#include "runtime/cuda/cuda_program.h"
#include "runtime/cuda/driver/memory.h"
#include "runtime/cuda/driver/stream.h"
#include "runtime/cuda/launcher.h"
#include "runtime/cuda/libraries/library_steps.h"
#include "runtime/cuda/nccl/nccl_engine.h"

namespace ingot::cuda {
namespace {

// While the GPU fetches one piece of a large input, the host stages the next.
constexpr size_t kUploadPieceBytes = size_t{1} << 20;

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
      : stream_(std::move(stream)),
        libraries_(program.libraries(), *stream_),
        launcher_(program, *stream_, libraries_, step_faults_) {}

  ~CudaDevice() override { std::ignore = stream_->Wait(); }

  Status Start(const manifest::Program& program) {
    for (const manifest::KernelStep* step : KernelStepsOf(program)) {
      if (!step->checks.empty()) step_faults_.checked[step] = nullptr;
    }
    const size_t bytes = (step_faults_.checked.size() + 1) * sizeof(KernelFault);
    INGOT_RETURN_IF_ERROR(faults_.Reserve(bytes, "index checks"));
    INGOT_RETURN_IF_ERROR(staged_faults_.Reserve(bytes, "index checks"));
    INGOT_RETURN_IF_ERROR(staged_integer_.Reserve(sizeof(int64_t), "sizes"));
    const auto* faults = reinterpret_cast<const KernelFault*>(faults_.bytes().data());
    for (auto& [step, place] : step_faults_.checked) place = faults++;
    step_faults_.unchecked = faults;
    INGOT_RETURN_IF_ERROR(stream_->Zero(faults_.bytes()));
    return libraries_.Start();
  }

  LibraryUse UseOfLibrary(const manifest::KernelStep& step) const override {
    return libraries_.use(step);
  }
  std::unique_ptr<Memory> NewMemory() override { return std::make_unique<DeviceMemory>(*stream_); }

  Result<std::unique_ptr<comm::Engine>> OpenEngine(comm::Membership& membership) override {
    return OpenNcclEngine(*stream_, membership);
  }

  Status BeginCall(std::span<Bytes> inputs) override {
    INGOT_RETURN_IF_ERROR(stream_->gpu().Enter());
    // A call that failed may have left work and faults behind.
    if (std::exchange(checks_pending_, false)) {
      INGOT_RETURN_IF_ERROR(stream_->Zero(faults_.bytes()));
    }
    INGOT_RETURN_IF_ERROR(stream_->Wait());

    const uint64_t total = PaddedTotal(inputs);
    INGOT_RETURN_IF_ERROR(inputs_.Grow(total, "inputs"));
    INGOT_RETURN_IF_ERROR(staged_inputs_.Grow(total, "inputs"));
    size_t offset = 0;
    size_t sent = 0;
    const auto send_up_to = [&](size_t end) {
      const size_t begin = std::exchange(sent, end);
      return stream_->Upload(staged_inputs_.bytes().subspan(begin, end - begin),
                             inputs_.bytes().data() + begin);
    };
    for (Bytes& input : inputs) {
      for (size_t done = 0; done < input.size();) {
        const size_t piece = std::min(kUploadPieceBytes, input.size() - done);
        std::memcpy(&staged_inputs_.bytes()[offset + done], &input[done], piece);
        done += piece;
        if (offset + done - sent >= kUploadPieceBytes) {
          INGOT_RETURN_IF_ERROR(send_up_to(offset + done));
        }
      }
      input = inputs_.bytes().subspan(offset, input.size());
      offset += Padded(input.size());
    }
    return send_up_to(total);
  }

  Status EndCall(std::span<Bytes> outputs) override {
    INGOT_RETURN_IF_ERROR(staged_outputs_.Grow(PaddedTotal(outputs), "outputs"));
    std::byte* next = staged_outputs_.bytes().data();
    for (Bytes& output : outputs) {
      INGOT_RETURN_IF_ERROR(stream_->Download(output, next));
      output = {next, output.size()};
      next += Padded(output.size());
    }
    return Finish();
  }

  Status RunKernels(const KernelRun& run) override {
    const auto& checked = step_faults_.checked;
    if (checked.lower_bound(&run.step(run.begin)) != checked.upper_bound(&run.step(run.end - 1))) {
      checks_pending_ = true;
    }
    return launcher_.Run(run);
  }

  Status AwaitChecks() override {
    if (!checks_pending_) return {};
    INGOT_RETURN_IF_ERROR(stream_->gpu().Enter());
    INGOT_RETURN_IF_ERROR(stream_->Download(faults_.bytes(), staged_faults_.bytes().data()));
    INGOT_RETURN_IF_ERROR(stream_->Wait());
    const auto* fault = reinterpret_cast<const KernelFault*>(staged_faults_.bytes().data());
    for (const auto& [step, place] : step_faults_.checked) {
      if (fault->check != 0) return FaultError(*step, *fault);
      ++fault;
    }
    checks_pending_ = false;
    return {};
  }

  Status Copy(Bytes from, std::byte* to) override {
    if (std::cmp_less(std::abs(to - from.data()), from.size())) {
      INGOT_RETURN_IF_ERROR(detour_.Grow(from.size(), "copies"));
      INGOT_RETURN_IF_ERROR(stream_->Copy(from, detour_.bytes().data()));
      from = detour_.bytes().first(from.size());
    }
    return stream_->Copy(from, to);
  }

  Status Zero(std::span<std::byte> bytes) override { return stream_->Zero(bytes); }

  Result<int64_t> ReadInteger(const std::byte* address) override {
    std::byte* staged = staged_integer_.bytes().data();
    INGOT_RETURN_IF_ERROR(stream_->Download({address, sizeof(int64_t)}, staged));
    INGOT_RETURN_IF_ERROR(Finish());
    return *reinterpret_cast<const int64_t*>(staged);
  }

  Status Upload(Bytes from, std::byte* to) override {
    INGOT_RETURN_IF_ERROR(stream_->gpu().Enter());
    INGOT_RETURN_IF_ERROR(stream_->Upload(from, to));
    return stream_->Wait();
  }

  Status Download(Bytes from, std::byte* to) override {
    INGOT_RETURN_IF_ERROR(stream_->gpu().Enter());
    for (size_t done = 0; done < from.size(); done += kDownloadPieceBytes) {
      const Bytes piece = from.subspan(done, std::min(kDownloadPieceBytes, from.size() - done));
      INGOT_RETURN_IF_ERROR(staged_download_.Grow(piece.size(), "weights"));
      INGOT_RETURN_IF_ERROR(stream_->Download(piece, staged_download_.bytes().data()));
      INGOT_RETURN_IF_ERROR(stream_->Wait());
      std::memcpy(to + done, staged_download_.bytes().data(), piece.size());
    }
    return {};
  }

 private:
  Status Finish() { return checks_pending_ ? AwaitChecks() : stream_->Wait(); }

  std::unique_ptr<Stream> stream_;
  DeviceMemory inputs_{*stream_};
  DeviceMemory faults_{*stream_};
  DeviceMemory detour_{*stream_};  // For a copy whose ends overlap.
  PinnedMemory staged_inputs_{*stream_};
  PinnedMemory staged_outputs_{*stream_};
  PinnedMemory staged_faults_{*stream_};
  PinnedMemory staged_integer_{*stream_};
  PinnedMemory staged_download_{*stream_};

  StepFaults step_faults_;
  bool checks_pending_ = false;  // Whether any of the faults may not be zero.

  LibrarySteps libraries_;
  Launcher launcher_;
};

}  // namespace

Result<std::unique_ptr<Device>> OpenCudaDevice(const CudaProgram& program) {
  INGOT_RETURN_IF_ERROR(program.gpu().Enter());
  INGOT_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, Stream::Create(program.gpu()));
  auto device = std::make_unique<CudaDevice>(program, std::move(stream));
  INGOT_RETURN_IF_ERROR(device->Start(program.program()));
  return device;
}

}  // namespace ingot::cuda
