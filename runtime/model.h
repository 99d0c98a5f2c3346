// A bundle, loaded and ready to run. A model never changes, so any number of threads may share it,
// each through a Context of its own.

#ifndef INGOT_RUNTIME_MODEL_H_
#define INGOT_RUNTIME_MODEL_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/bundle.h"
#include "formats/kernel_abi.h"
#include "formats/manifest.h"
#include "runtime/cpu/kernel_library.h"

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
  Kernel kernel(const manifest::Step& step) const { return kernels_[step.kernel]; }

 private:
  explicit Model(Bundle bundle) : bundle_(std::move(bundle)) {}
  Status LoadCode();

  Bundle bundle_;
  const manifest::Program* program_ = nullptr;
  std::optional<KernelLibrary> library_;
  std::vector<Kernel> kernels_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_MODEL_H_
