// As much of TensorFlow's event.proto and summary.proto as it takes to show scalars in TensorBoard.

#ifndef INGOT_FORMATS_TENSORFLOW_EVENT_H_
#define INGOT_FORMATS_TENSORFLOW_EVENT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/protobuf/field.h"

namespace ingot::tensorflow {

struct Summary {
  struct Value {
    INGOT_FIELD(1, std::string, tag);
    INGOT_FIELD(2, std::optional<float>, simple_value);
  };
  INGOT_FIELD(1, std::vector<Value>, values);
};

struct SessionLog {
  enum class Status : uint8_t { kStart = 1 };
  INGOT_FIELD(1, Status, status) = Status::kStart;
};

// It has one of the last three fields.
struct Event {
  INGOT_FIELD(1, double, wall_time) = 0;
  INGOT_FIELD(2, int64_t, step) = 0;
  INGOT_FIELD(3, std::string, file_version);
  INGOT_FIELD(5, std::optional<Summary>, summary);
  INGOT_FIELD(7, std::optional<SessionLog>, session_log);
};

}  // namespace ingot::tensorflow

#endif  // INGOT_FORMATS_TENSORFLOW_EVENT_H_
