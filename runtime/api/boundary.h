// What every function of the C API does at the library's edge: it checks pointers, keeps callers
// apart, and lets no exception out.

#ifndef INGOT_RUNTIME_API_BOUNDARY_H_
#define INGOT_RUNTIME_API_BOUNDARY_H_

#include <atomic>
#include <initializer_list>
#include <string_view>

#include "base/status.h"
#include "runtime/api/include/ingot.h"

namespace ingot::api {

// A pointer that must not be null.
struct Required {
  std::string_view name;
  const void* pointer;
};

Status CheckPresent(std::string_view function, std::initializer_list<Required> arguments);

// Null for success.
ingot_error* ToError(Status status);
// For the exception that is being handled.
ingot_error* CurrentError() noexcept;

template <typename Body>
ingot_error* Guarded(std::string_view function, std::initializer_list<Required> arguments,
                     const Body& body) noexcept try {
  const Status present = CheckPresent(function, arguments);
  return ToError(present.ok() ? body() : present);
} catch (...) {
  return CurrentError();
}

// Admits one call at a time to a handle, and refuses any that overlaps it.
class Turnstile {
 public:
  template <typename Body>
  Status Pass(std::string_view noun, const Body& body) {
    if (busy_.test_and_set(std::memory_order_acquire)) {
      return BadInput("another thread is using this {0}; make a {0} for each thread", noun);
    }
    const Leaver leaver{busy_};
    return body();
  }

 private:
  struct Leaver {
    std::atomic_flag& busy;
    ~Leaver() { busy.clear(std::memory_order_release); }
  };

  std::atomic_flag busy_;
};

}  // namespace ingot::api

#endif  // INGOT_RUNTIME_API_BOUNDARY_H_
