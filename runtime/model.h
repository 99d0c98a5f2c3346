// A bundle, loaded and ready to run. A model never changes, so any number of threads may share it,
// each through a Context of its own.

#ifndef INGOT_RUNTIME_MODEL_H_
#define INGOT_RUNTIME_MODEL_H_

#include <memory>
#include <string>

#include "base/status.h"
#include "formats/bundle.h"
#include "formats/manifest.h"
#include "runtime/device.h"

namespace ingot {

// The program for the widest instruction set that this processor runs. If there is none, the error
// names the instructions that are missing.
Result<const manifest::Program*> ChooseProgram(const manifest::Manifest& manifest);

class Model {
 public:
  static Result<std::shared_ptr<const Model>> Load(const std::string& path);

  const Bundle& bundle() const { return bundle_; }
  const manifest::Program& program() const { return *program_; }
  const manifest::EntryPoint& entry_point() const { return program_->entry_points.front(); }
  const LoadedProgram& loaded() const { return *loaded_; }

 private:
  explicit Model(Bundle bundle) : bundle_(std::move(bundle)) {}
  Status LoadCode();

  Bundle bundle_;
  const manifest::Program* program_ = nullptr;
  std::unique_ptr<LoadedProgram> loaded_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_MODEL_H_
