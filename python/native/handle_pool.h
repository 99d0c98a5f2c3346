// A bounded number of contexts or trainers, which Python's threads take turns to use.

#ifndef INGOT_PYTHON_NATIVE_HANDLE_POOL_H_
#define INGOT_PYTHON_NATIVE_HANDLE_POOL_H_

#include <nanobind/nanobind.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "ingot.hpp"
#include "python/native/interruptible.h"
#include "python/native/slots.h"

namespace ingot::python {

template <typename Handle>
class HandlePool {
 public:
  // Each handle is made when a call first needs it.
  HandlePool(size_t size, std::function<Handle()> make)
      : make_(std::move(make)), handles_(size), slots_(size) {}

  // Calls `body` with a handle that no other thread is using, and without the GIL. `limits` may
  // end the wait for one.
  template <typename Body>
  auto Use(const Body& body, const CallLimits& limits = {}) try {
    slots_.RecoverFromFork();
    Interruptible call;
    // Waiting would never end. The library decides what may be done during an interrupted call.
    if (slots_.AreAllMine()) return body(*handles_.front());
    const Slots::Hold slot(slots_, call, limits);
    std::shared_ptr<Handle>& handle = handles_[slot.index()];
    if (handle == nullptr) handle = std::make_shared<Handle>(make_());
    handle->SetInterruptCallback(Interruptible::Callback, &call);
    if constexpr (std::is_void_v<decltype(body(*handle))>) {
      body(*handle);
      call.ThrowIfRaised();
    } else {
      auto result = body(*handle);
      call.ThrowIfRaised();
      return result;
    }
  } catch (const Error&) {
    // What stopped the call, such as KeyboardInterrupt, takes the place of its error.
    if (PyErr_Occurred() != nullptr) throw nanobind::python_error();
    throw;
  }

  // These two are for the body of Use, in a pool of one. A lease keeps the handle's memory alive.
  bool is_leased() const { return !lease_.expired(); }
  std::shared_ptr<void> Lease() {
    const auto lease = std::make_shared<std::shared_ptr<Handle>>(handles_.front());
    lease_ = lease;
    return lease;
  }

 private:
  std::function<Handle()> make_;
  std::vector<std::shared_ptr<Handle>> handles_;
  Slots slots_;
  std::weak_ptr<void> lease_;
};

}  // namespace ingot::python

#endif  // INGOT_PYTHON_NATIVE_HANDLE_POOL_H_
