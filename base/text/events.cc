#include "base/text/events.h"

#include <unistd.h>

#include <cerrno>
#include <nlohmann/json.hpp>

#include "base/option.h"
#include "base/text/integer.h"
#include "base/text/printable.h"
#include "base/text/units.h"

namespace ingot {

int EventDescriptor() {
  static const int kDescriptor =
      ParseInteger<int>(EnvironmentVariable(kEventsVariable).value_or("")).value_or(-1);
  return kDescriptor;
}

bool SendEvent(const nlohmann::ordered_json& event) {
  if (EventDescriptor() < 0) return false;
  // One write, so that the lines of several ranks do not mix. A caller that has stopped listening
  // is no reason to stop the work.
  const std::string line = event.dump() + '\n';
  TEMP_FAILURE_RETRY(write(EventDescriptor(), line.data(), line.size()));
  return true;
}

bool SendMessage(std::string_view kind, std::string_view message) {
  return EventDescriptor() >= 0 &&
         SendEvent(
             {{"event", kind}, {"message", PrintableMessage(SpellOptions(message, AsKeyword))}});
}

}  // namespace ingot
