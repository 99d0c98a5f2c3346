// The handle of a model.

#ifndef INGOT_RUNTIME_API_MODEL_H_
#define INGOT_RUNTIME_API_MODEL_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/api/include/ingot.h"
#include "runtime/job/remote/remote_model.h"
#include "runtime/model.h"

namespace ingot::api {

// An ingot_port, with all that it points to but its name.
class Port {
 public:
  Port(const manifest::EntryPoint& entry, const std::string& name, ElementType type,
       std::span<const manifest::ExpressionId> shape);
  Port(const Port&) = delete;

  const ingot_port* get() const { return &port_; }

 private:
  std::vector<int64_t> sizes_;
  std::vector<std::string> texts_;
  std::vector<const char*> dimensions_;
  ingot_port port_;
};

// `threads` is as for ingot_context_create.
Result<std::unique_ptr<job::Session>> OpenSession(const ingot_model& model, job::Session::Kind kind,
                                                  int threads);

}  // namespace ingot::api

struct ingot_model {
  // The first for one device, or else the second.
  std::shared_ptr<const ingot::Model> local;
  std::shared_ptr<ingot::job::RemoteModel> remote;
  const ingot::Bundle* bundle = nullptr;
  const ingot::manifest::Program* program = nullptr;
  int devices = 1;
  std::deque<ingot::api::Port> inputs;
  std::deque<ingot::api::Port> outputs;
  std::deque<ingot::api::Port> states;
  std::vector<ingot_property> metadata;
  std::vector<ingot_property> files;
  std::vector<ingot_labels> labels;
  std::deque<std::vector<const char*>> label_strings;
  std::vector<std::string> notes;  // Those on the device, and then those on other weights.
  size_t device_notes = 0;
};

#endif  // INGOT_RUNTIME_API_MODEL_H_
