// Errors as values.

#ifndef INGOT_BASE_STATUS_H_
#define INGOT_BASE_STATUS_H_

#include <cassert>
#include <concepts>
#include <cstdint>
#include <format>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace ingot {

// Each code is also the exit status of a command that ends with it.
enum class StatusCode : uint8_t { kOk = 0, kFailed = 1, kBadInput = 2, kDeadline = 3 };

class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(StatusCode code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == StatusCode::kOk; }
  StatusCode code() const { return code_; }
  const std::string& message() const { return message_; }

  // The same status, with "place: " before the message of an error.
  Status At(std::string_view place) const {
    return ok() ? *this : Status(code_, std::format("{}: {}", place, message_));
  }

 private:
  StatusCode code_ = StatusCode::kOk;
  std::string message_;
};

// The user gave something wrong, and can mend it.
template <typename... Args>
Status BadInput(std::format_string<Args...> format, Args&&... args) {
  return {StatusCode::kBadInput, std::format(format, std::forward<Args>(args)...)};
}

// The request was sound, and the work failed.
template <typename... Args>
Status Failed(std::format_string<Args...> format, Args&&... args) {
  return {StatusCode::kFailed, std::format(format, std::forward<Args>(args)...)};
}

// A value, or the error that stands in its place.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(Status error) : status_(std::move(error)) { assert(!status_.ok()); }
  template <std::convertible_to<T> U = T>
  Result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T&& operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace ingot

#define INGOT_RETURN_IF_ERROR(expression)                                  \
  do {                                                                     \
    if (::ingot::Status ingot_status = (expression); !ingot_status.ok()) { \
      return ingot_status;                                                 \
    }                                                                      \
  } while (false)

// INGOT_ASSIGN_OR_RETURN(const File file, File::Open(path));
#define INGOT_ASSIGN_OR_RETURN(target, expression) \
  INGOT_ASSIGN_VIA(INGOT_JOIN(ingot_result_, __LINE__), target, expression)

#define INGOT_ASSIGN_VIA(result, target, expression) \
  auto result = (expression);                        \
  if (!result.ok()) return result.status();          \
  target = *std::move(result)
#define INGOT_JOIN(a, b) INGOT_JOIN_EXPANDED(a, b)
#define INGOT_JOIN_EXPANDED(a, b) a##b

#endif  // INGOT_BASE_STATUS_H_
