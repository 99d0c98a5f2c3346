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
#include "runtime/model.h"
#include "runtime/workspace.h"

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
Result<std::shared_ptr<Workspace>> OpenWorkspace(const ingot_model& model, int threads);

}  // namespace ingot::api

struct ingot_model {
  std::shared_ptr<const ingot::Model> loaded;
  std::deque<ingot::api::Port> inputs;
  std::deque<ingot::api::Port> outputs;
  std::deque<ingot::api::Port> states;
  std::vector<std::string> notes;
};

#endif  // INGOT_RUNTIME_API_MODEL_H_
