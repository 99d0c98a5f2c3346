// A bundle, loaded and ready to run. A model never changes, so any number of threads may share it,
// each through a Context of its own.

#ifndef INGOT_RUNTIME_MODEL_H_
#define INGOT_RUNTIME_MODEL_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "formats/manifest/manifest.h"
#include "runtime/device.h"

namespace ingot {

// The CPU program for the widest instruction set that this processor runs. If there is none, the
// error names the instructions that are missing.
Result<const manifest::Program*> ChooseProgram(const manifest::Manifest& manifest);

// The error lists those that there are.
Result<const manifest::EntryPoint*> FindEntryPoint(const manifest::Program& program,
                                                   std::string_view name);

// Where a model is to run. By default, GPU 0 if the bundle has code for it, and otherwise the CPU.
struct DeviceChoice {
  enum class Kind : uint8_t { kBest, kCpu, kGpu };
  Kind kind = Kind::kBest;
  int gpu = 0;
};

class Model {
 public:
  static Result<std::shared_ptr<const Model>> Load(const std::string& path,
                                                   DeviceChoice choice = {});
  // For the rank that the bundle has selected.
  static Result<std::shared_ptr<const Model>> Load(Bundle bundle, DeviceChoice choice = {});

  const Bundle& bundle() const { return bundle_; }
  const manifest::Program& program() const { return loaded_->program(); }
  const LoadedProgram& loaded() const { return *loaded_; }

  // `predict`, which every bundle has.
  const manifest::EntryPoint& entry_point() const { return program().entry_points.front(); }

 private:
  explicit Model(Bundle bundle) : bundle_(std::move(bundle)) {}
  Status LoadBest(DeviceChoice choice);
  Status LoadOnCpu();

  Bundle bundle_;
  std::unique_ptr<LoadedProgram> loaded_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_MODEL_H_
