// Where a server listens.

#ifndef INGOT_RUNTIME_COMM_CONTROL_ADDRESS_H_
#define INGOT_RUNTIME_COMM_CONTROL_ADDRESS_H_

#include <string>
#include <string_view>

#include "base/status.h"

namespace ingot::comm {

inline constexpr int kMaxPort = 65535;
inline constexpr char kLoopback[] = "127.0.0.1";

struct Address {
  // "node1:29600", "[::1]:29600". An error names `source`, the flag or variable.
  static Result<Address> Parse(std::string_view text, std::string_view source);

  // Goes by the spelling alone: many hosts resolve their own name to a loopback address, and are
  // still reached by that name from outside.
  bool IsLoopback() const;
  std::string ToString() const;
  bool operator==(const Address&) const = default;

  std::string host;
  int port = 0;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_ADDRESS_H_
