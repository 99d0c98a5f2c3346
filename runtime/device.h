// What the executor needs of a CPU or a GPU. Addresses are the device's, unless said otherwise.

#ifndef INGOT_RUNTIME_DEVICE_H_
#define INGOT_RUNTIME_DEVICE_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "formats/abi/kernel_abi.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"
#include "runtime/comm/engine.h"
#include "runtime/comm/membership.h"
#include "runtime/observer.h"
#include "runtime/poller.h"

namespace ingot {

using Bytes = std::span<const std::byte>;

bool Overlap(Bytes a, Bytes b);

// A block that grows and never shrinks. `purpose` names it in an error.
class Memory {
 public:
  virtual ~Memory() = default;

  std::span<std::byte> bytes() const { return bytes_; }
  bool Overlaps(Bytes other) const { return Overlap(bytes_, other); }

  // Makes the block at least `size` long. Growing loses the contents, and failing empties the
  // block.
  Status Reserve(uint64_t size, std::string_view purpose) {
    return size <= bytes_.size() ? Status() : Replace(size, /*keep=*/false, purpose);
  }

  // The same, but it keeps the contents even if it fails, and doubles the size where it can.
  Status Grow(uint64_t size, std::string_view purpose);

 protected:
  // Sets `bytes_` to a new allocation of at least `size`.
  virtual Status Replace(uint64_t size, bool keep, std::string_view purpose) = 0;

  std::span<std::byte> bytes_;
};

// Kernel steps that run one after another, with all that their arguments come from.
struct KernelRun {
  std::span<const manifest::Step> steps;  // All of the entry point's.
  size_t begin = 0;                       // Positions in those.
  size_t end = 0;
  std::span<const int64_t> values;  // By ExpressionId.
  std::span<const Bytes> buffers;   // By BufferId. Only those of these steps are current.
  std::span<std::chrono::nanoseconds> step_times;  // By position, to add to. Empty if untimed.
  Observer* observer = nullptr;                    // To tell what each thread does.
  Poller* poller = nullptr;  // For a device whose kernels run on the caller's thread.
  size_t* started =
      nullptr;  // If a kernel fails, it gets the position after the last that started.

  const manifest::KernelStep& step(size_t position) const {
    return *steps[position].As<manifest::KernelStep>();
  }
  void NoteStart(size_t position) const {
    if (started != nullptr) *started = position + 1;
  }
};

// What came of offering a step to a library.
struct LibraryUse {
  std::string_view library;  // "cuBLASLt", "cuDNN", or empty if it was offered to none.
  std::string refusal;       // Empty if the library did the work in place of the step's kernel.
};

// An output in memory of its own, which may outlive its model.
class DeviceTensor {
 public:
  virtual ~DeviceTensor() = default;

  virtual std::byte* data() const = 0;
  // Makes it safe to use on another of the caller's streams than that of its call.
  virtual Status UseOn(void* stream) = 0;
};

// What a device needs to know of a call before it starts.
struct CallSetup {
  std::span<const uint8_t> on_device;  // For each input, whether it is there already.
  bool shares_memory = false;  // Whether any input or output is the caller's memory on the device.
  void* stream = nullptr;      // The caller's, on which the call is to take its turn.
  bool may_return_early = false;  // Whether a failure could wait for a later call.
  // A hash of the entry point and its sizes, equal on all ranks. There is none if data decides a
  // size.
  std::optional<uint64_t> sizes;
};

// One workspace's use of a device. Work happens in the order asked for, though perhaps later.
class Device {
 public:
  virtual ~Device() = default;

  // The host's threads that it uses, the caller's included.
  virtual int threads() const { return 1; }

  // As of the last time that the step was launched by itself.
  virtual LibraryUse UseOfLibrary(const manifest::KernelStep& step) const { return {}; }

  // An empty block, which must not outlive the device.
  virtual std::unique_ptr<Memory> NewMemory() = 0;

  // What moves its memory between ranks, or null if the host's engine does. All ranks call it. The
  // engine must outlive neither the device nor the membership.
  virtual Result<std::unique_ptr<comm::Engine>> OpenEngine(comm::Membership& membership) {
    return nullptr;
  }

  // The GPU's number, if it is one.
  virtual std::optional<int> gpu() const { return std::nullopt; }
  // Refuses a stream that the device cannot be ordered with.
  virtual Status CheckStream(void* stream) const;

  // Replaces each of `inputs` by a place where kernels can read it.
  virtual Status BeginCall(std::span<Bytes> inputs, const CallSetup& setup) { return {}; }
  // Replaces each of `outputs` by a place on the host, and finishes the work as AwaitChecks does.
  // If all are empty and the setup allows it, the work only takes its place on the caller's stream.
  virtual Status EndCall(std::span<Bytes> outputs) { return {}; }
  // Follows a call that has failed, and returns once none of its work can touch the caller's
  // memory.
  virtual void Abort() {}
  // Waits for the calls that returned early, and gives the error of any.
  virtual Status AwaitCalls() { return {}; }
  // Memory for an output of the present call, on a GPU.
  virtual Result<std::shared_ptr<DeviceTensor>> NewTensor(uint64_t bytes) { return nullptr; }
  // Says that inputs after the next call's will lie within `memory`, which can be fetched
  // meanwhile.
  virtual void Expect(const std::vector<SharedBytes>& memory) {}

  // An index out of range is an error of this function, or of the next AwaitChecks.
  virtual Status RunKernels(const KernelRun& run) = 0;
  virtual Status AwaitChecks() = 0;

  // The two may overlap.
  virtual Status Copy(Bytes from, std::byte* to) = 0;
  virtual Status Zero(std::span<std::byte> bytes) = 0;
  // As Zero, for memory of which much may never be used, and so need not be resident.
  virtual Status ZeroLazily(std::span<std::byte> bytes) { return Zero(bytes); }
  virtual Result<int64_t> ReadInteger(const std::byte* address) = 0;

  // Copies from the host, and to it. Each is done when it returns.
  virtual Status Upload(Bytes from, std::byte* to) = 0;
  virtual Status Download(Bytes from, std::byte* to) = 0;
};

// A program's code and weights, on the device that runs it. Contexts on any threads share it.
class LoadedProgram {
 public:
  virtual ~LoadedProgram() = default;

  const manifest::Program& program() const { return program_; }
  const std::string& device_name() const { return device_name_; }  // "CPU", "GPU 0 (NVIDIA H100)"

  // What the user should know of how it was chosen and loaded.
  const std::vector<std::string>& notes() const { return notes_; }
  void AddNote(std::string note) { notes_.push_back(std::move(note)); }

  virtual Bytes weight(manifest::SectionId section) const = 0;

  // `threads` is as for Workspace::Create. The device must not outlive the program.
  virtual Result<std::unique_ptr<Device>> OpenDevice(int threads) const = 0;

 protected:
  LoadedProgram(const manifest::Program& program, std::string device_name)
      : program_(program), device_name_(std::move(device_name)) {}

 private:
  const manifest::Program& program_;
  std::string device_name_;
  std::vector<std::string> notes_;
};

// Refuses a program whose kernels follow another version of the calling convention.
Status CheckAbi(const manifest::Program& program, uint32_t oldest, uint32_t version);

// The error for what a kernel of `step` reported.
Status FaultError(const manifest::KernelStep& step, const KernelFault& fault);

}  // namespace ingot

#endif  // INGOT_RUNTIME_DEVICE_H_
