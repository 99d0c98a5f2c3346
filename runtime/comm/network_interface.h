// Which of this host's network interfaces leads to another.

#ifndef INGOT_RUNTIME_COMM_NETWORK_INTERFACE_H_
#define INGOT_RUNTIME_COMM_NETWORK_INTERFACE_H_

#include <string>

#include "base/status.h"

namespace ingot::comm {

inline constexpr char kLoopbackInterface[] = "lo";

struct NetworkInterface {
  // The one whose address this host would send from, to reach the numeric `address`. It asks the
  // routing table, and sends nothing.
  static Result<NetworkInterface> Towards(const std::string& address);

  std::string name;     // "eth0"
  std::string address;  // Numeric.
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_NETWORK_INTERFACE_H_
