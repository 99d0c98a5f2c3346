// What the mocks share: how they refuse, how tests steer and watch them, and how a library's
// mock reaches the driver's. __init__.py lists the variables.

#ifndef INGOT_TESTS_CUDA_MOCKS_RULES_H_
#define INGOT_TESTS_CUDA_MOCKS_RULES_H_

#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <format>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>

namespace ingot::mocks {

// A broken rule ends the process, since the runtime would take an error code for a polite refusal.
template <typename... Args>
void Require(bool holds, std::format_string<Args...> rule, Args&&... args) {
  if (holds) return;
  constexpr int kViolationStatus = 70;
  std::fprintf(stderr, "CUDA mock: %s\n", std::format(rule, std::forward<Args>(args)...).c_str());
  std::_Exit(kViolationStatus);
}

inline std::string Setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

inline bool Fails(std::string_view what) { return Setting("INGOT_MOCK_FAULT", "") == what; }

inline void Log(std::string_view event) {
  if (const char* path = std::getenv("INGOT_MOCK_LOG")) {
    std::ofstream(path, std::ios::app) << event << '\n';
  }
}

inline bool IsAligned(const void* address, uint64_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

class DriverServices {
 public:
  // Requires a current context, and that this thread is not capturing.
  virtual void RequireUncaptured(std::string_view call) = 0;

  virtual int CurrentDevice() = 0;

  // Requires that the range lies within one allocation on the device.
  virtual void RequireOnDevice(const void* address, uint64_t bytes, std::string_view what) = 0;

  // Runs `work` when the stream gets to it, or records it in the graph that is being captured.
  virtual void Enqueue(CUstream stream, std::function<void()> work) = 0;
  // The same, for work that depends on other processes. For each run, `start` gives a function that
  // is tried until it returns true.
  virtual void EnqueueUntilDone(CUstream stream, std::function<std::function<bool()>()> start) = 0;
  virtual bool HasGraphs() = 0;
  virtual bool IsCapturing(CUstream stream) = 0;

 protected:
  ~DriverServices() = default;
};

inline DriverServices& LoadedDriver() {
  static DriverServices* const kServices = [] {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void* getter = driver != nullptr ? dlsym(driver, "ingot_driver_services") : nullptr;
    Require(getter != nullptr, "a library's mock needs the driver's mock");
    return reinterpret_cast<DriverServices* (*)()>(getter)();
  }();
  return *kServices;
}

}  // namespace ingot::mocks

#endif  // INGOT_TESTS_CUDA_MOCKS_RULES_H_
