#include "runtime/comm/control/address.h"

#include <algorithm>
#include <cctype>

#include "base/text/units.h"

namespace ingot::comm {

Result<Address> Address::Parse(std::string_view text, std::string_view source) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  const auto is_allowed = [&](unsigned char message) {
    return std::isalnum(message) || message == '.' || message == '-' || message == '_' ||
           (is_bracketed && message == ':');
  };
  if (colon != std::string_view::npos && !host.empty() && std::ranges::all_of(host, is_allowed)) {
    const Result<int> port = ParseCount(text.substr(colon + 1), source, kMaxPort);
    if (port.ok()) return Address{std::string(host), *port};
  }
  return BadInput("{} takes HOST:PORT, with a port from 1 to {}, not '{}'", source, kMaxPort, text);
}

bool Address::IsLoopback() const {
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

std::string Address::ToString() const {
  return host.find(':') == std::string::npos ? std::format("{}:{}", host, port)
                                             : std::format("[{}]:{}", host, port);
}

}  // namespace ingot::comm
