#include "runtime/comm/control/reserved_port.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace ingot::comm {

Result<ReservedPort> ReservedPort::OnLoopback() {
  FileDescriptor holder(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof(address);
  const int on = 1;
  if (!holder.valid() || bind(holder.get(), generic, length) != 0 ||
      setsockopt(holder.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      getsockname(holder.get(), generic, &length) != 0) {
    return Failed("cannot find a port on loopback: {}", std::strerror(errno));
  }
  return ReservedPort{std::move(holder), {kLoopback, ntohs(address.sin_port)}};
}

}  // namespace ingot::comm
