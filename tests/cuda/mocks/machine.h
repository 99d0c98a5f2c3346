// The state behind the driver's mock: contexts, memory and streams.
//
// It is as late and as strict as a GPU may be. Work runs only once its stream is polled, and until
// then the host cannot touch the device's memory, so a missing wait or a stray read shows.

#ifndef INGOT_TESTS_CUDA_MOCKS_MACHINE_H_
#define INGOT_TESTS_CUDA_MOCKS_MACHINE_H_

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "tests/cuda/mocks/rules.h"

namespace ingot::mocks {

// A piece of work says whether it is done. One that is not is tried again.
using Task = std::function<bool()>;

}  // namespace ingot::mocks

struct CUgraphNode_st {
  std::function<ingot::mocks::Task()> start;  // Gives the task for one launch of the graph.
  CUfunction function = nullptr;              // Of a kernel.
  bool is_copy = false;
};

// Its nodes run in the order in which they were added, whatever stream they came from.
struct CUgraph_st {
  std::list<CUgraphNode_st> nodes;
};

struct CUgraphExec_st {
  CUgraph graph;
  std::vector<std::pair<CUgraphNode, CUgraphNode_st>>
      nodes;  // Each with the one that it was made from.
};

struct CUstream_st {
  CUcontext context = nullptr;
  std::deque<ingot::mocks::Task> pending;
  bool polled = false;
  // The graph that it is being captured into, and the node that it added last.
  std::shared_ptr<CUgraph_st> captured;
  CUgraphNode last_node = nullptr;
  bool is_unjoined =
      false;  // Whether it has work in that graph which the first stream does not follow.
};

struct CUctx_st {
  int device = 0;
  int architecture = 0;
  int references = 0;
  CUstream_st legacy_stream;
};

namespace ingot::mocks {

// For a node whose work is done at the first try.
inline std::function<Task()> Always(std::function<void()> work) {
  return [work = std::move(work)] {
    return [work] {
      work();
      return true;
    };
  };
}

// For one block, from the CUDA programming guide's table of compute capabilities.
inline int MaxSharedBytes(int architecture) {
  if (architecture == 80 || architecture == 87) return 163 << 10;
  return architecture == 90 || architecture == 100 ? 227 << 10 : 99 << 10;
}

// Allocations, by their addresses.
class Ranges {
 public:
  // How many bytes lie between `address` and the end of its allocation, or zero outside any.
  uint64_t BytesFrom(const void* address) const;
  uint64_t total() const;

  std::map<const char*, uint64_t> sizes;
};

class Machine final : public DriverServices {
 public:
  // Locks the machine for the length of one call.
  class Access {
   public:
    Machine* operator->() const { return &machine_; }

   private:
    Machine& machine_ = Instance();
    std::scoped_lock<std::recursive_mutex> lock_{machine_.mutex_};
  };

  static Machine& Instance();

  void RequireUncaptured(std::string_view call) override;
  void RequireOnDevice(const void* address, uint64_t bytes, std::string_view what) override;
  void Enqueue(CUstream stream, std::function<void()> work) override;
  void EnqueueUntilDone(CUstream stream, std::function<Task()> start) override;
  void EnqueueNode(CUstream stream, CUgraphNode_st node);
  bool HasGraphs() override { return graphs > 0; }
  // Takes CU_STREAM_LEGACY too.
  CUstream_st& StreamOf(CUstream stream);
  // The executable graph's own copy of a node, which is to be updated.
  CUgraphNode_st& NodeOf(CUgraphExec executable, CUgraphNode node);
  int CurrentDevice() override { return CurrentContext("NCCL").device; }
  bool IsCapturing(CUstream stream) override;

  CUctx_st& CurrentContext(std::string_view call) const;
  // Runs all of its work, or until `reached` is set. Returns false if some work must wait.
  bool Run(CUstream stream, const bool* reached = nullptr);
  // What the calls that free memory do first, with no deadline.
  void Synchronize(std::string_view call);

  // Handles of every kind, so that one that is stale or leaks shows.
  template <typename T>
  T* Create(T object) {
    CurrentContext("creating a handle");
    T* handle = new T(std::move(object));
    handles.insert(handle);
    return handle;
  }
  template <typename T>
  T& Use(T* handle) const {
    Require(handles.contains(handle), "a handle is null or has been destroyed");
    return *handle;
  }
  template <typename T>
  CUresult Destroy(T* handle) {
    delete &Use(handle);
    handles.erase(handle);
    return CUDA_SUCCESS;
  }

  static thread_local CUcontext current;
  static thread_local CUstream capturing;

  bool initialized = false;
  std::vector<int> architectures;  // Of each GPU.
  std::map<CUdevice, CUctx_st> contexts;
  std::set<const void*> handles;
  std::set<CUstream> streams;
  int graphs = 0;  // Captured or instantiated.
  Ranges device_memory;
  Ranges pinned_memory;

 private:
  void Protect(int access) const;

  std::recursive_mutex mutex_;
  int running_ = 0;  // A stream that waits for another runs that.
};

}  // namespace ingot::mocks

#endif  // INGOT_TESTS_CUDA_MOCKS_MACHINE_H_
