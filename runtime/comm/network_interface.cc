#include "runtime/comm/network_interface.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/files/file.h"

namespace ingot::comm {
namespace {

// Empty for an address that is not of IPv4 or IPv6.
std::string NumericText(const sockaddr* address) {
  std::array<char, NI_MAXHOST> text{};
  if (address != nullptr) {
    const socklen_t size =
        address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  }
  return text.data();
}

// Connecting a datagram socket only chooses the route. Any port serves.
Result<std::string> SourceAddress(const std::string& destination) {
  const addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM};
  addrinfo* target = nullptr;
  if (const int error = getaddrinfo(destination.c_str(), "9", &hints, &target); error != 0) {
    return Failed("'{}' is not an IP address: {}", destination, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(target, freeaddrinfo);
  const FileDescriptor probe(socket(target->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage{};
  auto* const source = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  if (!probe.valid() || connect(probe.get(), target->ai_addr, target->ai_addrlen) != 0 ||
      getsockname(probe.get(), source, &size) != 0) {
    return Failed("there is no route to {}: {}", destination, std::strerror(errno));
  }
  return NumericText(source);
}

}  // namespace

Result<NetworkInterface> NetworkInterface::Towards(const std::string& address) {
  INGOT_ASSIGN_OR_RETURN(const std::string source, SourceAddress(address));
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) {
    return Failed("cannot list the network interfaces: {}", std::strerror(errno));
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(list, freeifaddrs);
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    if (NumericText(each->ifa_addr) != source) continue;
    // A further address of eth0 may be labelled eth0:1.
    return NetworkInterface{{each->ifa_name, std::strcspn(each->ifa_name, ":")}, source};
  }
  return Failed("no network interface has the address {}", source);
}

}  // namespace ingot::comm
