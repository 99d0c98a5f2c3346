#include "runtime/comm/listeners.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "base/files/glob.h"
#include "runtime/comm/network_interface.h"
#include "runtime/comm/outcomes.h"

namespace ingot::comm {
namespace {

namespace fs = std::filesystem;

void SetDefault(const char* name, const std::string& value) {
  setenv(name, value.c_str(), /*replace=*/0);
}

// The coordinator's host may reach it over loopback. Its ranks take the way to another host.
Result<std::string> InterfaceBetweenHosts(Membership& membership) {
  const Result<NetworkInterface> own = NetworkInterface::Towards(membership.coordinator_address());
  const bool is_external = own.ok() && own->name != kLoopbackInterface;
  const Result<std::string> offer =
      own.ok() ? Result<std::string>(is_external ? own->address : "") : own.status();
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> addresses,
                         ExchangeOutcomes(&membership, "addresses", offer));
  const auto other = std::ranges::find_if_not(addresses, &std::string::empty);
  if (is_external || other == addresses.end()) return own->name;
  INGOT_ASSIGN_OR_RETURN(const NetworkInterface outward, NetworkInterface::Towards(*other));
  return outward.name;
}

// ",mlx5_0:1" for each port of an RDMA card. Those carry tensors without a listening socket.
std::string RdmaPorts() {
  const auto ports = FindFiles(std::array<std::string, 1>{"/sys/class/infiniband/*/ports/*"});
  if (!ports.ok()) return "";
  std::string text;
  for (const fs::path port : *ports) {
    text += std::format(",{}:{}", port.parent_path().parent_path().filename().string(),
                        port.filename().string());
  }
  return text;
}

// Ranks of one host may still run as different users or in different containers.
Result<bool> AllCanShareMemory(Membership& membership) {
  std::error_code absent;
  std::string domain = std::to_string(geteuid());
  for (const char* kind : {"ipc", "pid", "user"}) {
    domain += fs::read_symlink(fs::path("/proc/self/ns") / kind, absent).string();
  }
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> all, membership.Exchange("memory", domain));
  return std::ranges::count(all, domain) == std::ssize(all);
}

void ListenOnlyOn(const std::string& interface, const std::string& further_ucx_devices) {
  SetDefault("UCX_NET_DEVICES", interface + further_ucx_devices);
  // UCX passes over a bridge, which may be the only interface that is left to it.
  SetDefault("UCX_TCP_BRIDGE_ENABLE", "y");
  // Without the '=', NCCL takes the name for a prefix.
  SetDefault("NCCL_SOCKET_IFNAME", '=' + interface);
  // NCCL would describe the job to any user of the host.
  SetDefault("NCCL_RAS_ENABLE", "0");
}

}  // namespace

Status ConfineListeners(Membership& membership) {
  bool needs_no_socket = false;
  if (membership.is_on_one_host()) {
    ListenOnlyOn(kLoopbackInterface, "");
    INGOT_ASSIGN_OR_RETURN(needs_no_socket, AllCanShareMemory(membership));
  } else {
    INGOT_ASSIGN_OR_RETURN(const std::string interface, InterfaceBetweenHosts(membership));
    ListenOnlyOn(interface, RdmaPorts());
  }
  // UCX's System V segments admit the user's whole group, unlike its POSIX ones. And every user of
  // the host can reach loopback, so UCX goes without sockets where it can.
  SetDefault("UCX_TLS", needs_no_socket ? "^sysv,tcp" : "^sysv");
  return {};
}

}  // namespace ingot::comm
