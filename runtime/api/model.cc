#include "runtime/api/model.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <optional>
#include <utility>

#include "base/system/limits.h"
#include "base/text/printable.h"
#include "formats/abi/cuda_abi.h"
#include "formats/manifest/expression.h"
#include "formats/manifest/random_abi.h"
#include "runtime/api/boundary.h"
#include "runtime/other_weights.h"
#include "runtime/settings.h"

namespace ingot::api {
namespace {

// That of the first release. It stays as it is when fields are added.
constexpr size_t kLeastOptionsSize = offsetof(ingot_load_options, weights) + sizeof(const char*);
constexpr size_t kMostOptionsSize = 4096;

// A caller may have been built with an older header, or a newer one.
Result<ingot_load_options> ReadOptions(const ingot_load_options* given) {
  ingot_load_options options{};
  if (given == nullptr) return options;
  if (given->size < kLeastOptionsSize || given->size > kMostOptionsSize) {
    return BadInput("the options' size is {}; set it to sizeof(ingot_load_options)", given->size);
  }
  const Bytes bytes(reinterpret_cast<const std::byte*>(given), given->size);
  const size_t known = std::min(bytes.size(), sizeof(options));
  if (std::ranges::any_of(bytes.subspan(known),
                          [](std::byte byte) { return byte != std::byte{}; })) {
    return BadInput("the options set a field that Ingot {} does not have", ingot_version());
  }
  std::memcpy(&options, given, known);
  return options;
}

// Messages call the file at `path` by `name`.
Status Load(const std::string& path, const std::string& name, BundleFile::Access access,
            const ingot_load_options* given, ingot_model*& result) {
  const ForkGuard guard;
  INGOT_ASSIGN_OR_RETURN(const ingot_load_options options, ReadOptions(given));
  std::optional<std::string> device_text;
  if (options.device != nullptr) device_text = options.device;
  INGOT_ASSIGN_OR_RETURN(const auto device, NamedDevice(device_text, "the option 'device'"));

  INGOT_ASSIGN_OR_RETURN(BundleFile file, BundleFile::Open(path, access));
  INGOT_ASSIGN_OR_RETURN(Bundle bundle, Bundle::OpenIndex(name, std::move(file)));
  if (const int64_t devices = bundle.mesh().ranks(); devices > 1) {
    return BadInput(
        "'{}' is compiled for {} devices, and the library drives one; use `ingot run` or `ingot "
        "train`, or compile it for one",
        name, devices);
  }
  std::vector<std::string> notes;
  if (options.weights != nullptr) {
    INGOT_ASSIGN_OR_RETURN(file, OpenWithWeights(path, options.weights, notes));
    INGOT_ASSIGN_OR_RETURN(bundle, Bundle::OpenIndex(name, std::move(file)));
  }
  INGOT_RETURN_IF_ERROR(bundle.SelectRank(0, Bundle::Purpose::kRun));

  auto model = std::make_unique<ingot_model>();
  INGOT_ASSIGN_OR_RETURN(model->loaded,
                         Model::Load(std::move(bundle), device.value_or(DeviceChoice())));
  model->notes = model->loaded->loaded().notes();
  model->notes.insert(model->notes.end(), notes.begin(), notes.end());
  for (std::string& note : model->notes) note = PrintableMessage(note);
  const manifest::EntryPoint& entry = model->loaded->entry_point();
  const auto describe = [&](const auto& declared, std::deque<Port>& ports) {
    for (const auto& each : declared) ports.emplace_back(entry, each.name, each.type, each.shape);
  };
  describe(CallerInputs(entry), model->inputs);
  describe(entry.outputs, model->outputs);
  describe(entry.states, model->states);
  result = model.release();
  return {};
}

// A file in memory has the alignment of any other, and another process can read it.
Status LoadMemory(Bytes bytes, const ingot_load_options* options, ingot_model*& result) {
  const FileDescriptor file(memfd_create("ingot-bundle", MFD_CLOEXEC));
  if (!file.valid() || !file.WriteAll(bytes)) {
    return Failed("cannot copy the bundle's {} bytes: {}", bytes.size(), std::strerror(errno));
  }
  const std::string process = std::filesystem::read_symlink("/proc/self");
  return Load(std::format("/proc/{}/fd/{}", process, file.get()), "(memory)",
              BundleFile::Access::kMap, options, result);
}

Result<int> ThreadsOfContext(int asked) {
  return asked != 0 ? asked : DefaultThreads(AvailableCpus());
}

const ingot_port* PortAt(const ingot_model* model, std::deque<Port> ingot_model::* ports,
                         size_t index) {
  return model != nullptr && index < (model->*ports).size() ? (model->*ports)[index].get()
                                                            : nullptr;
}

}  // namespace

Port::Port(const manifest::EntryPoint& entry, const std::string& name, ElementType type,
           std::span<const manifest::ExpressionId> shape) {
  for (const manifest::ExpressionId id : shape) {
    const manifest::Expression& size = entry.expressions[id];
    sizes_.push_back(size.kind == manifest::Expression::Kind::kConstant ? size.value : -1);
    texts_.push_back(ExpressionText(entry, id));
  }
  for (const std::string& text : texts_) dimensions_.push_back(text.c_str());
  port_ = {name.c_str(), static_cast<ingot_type>(type), static_cast<int32_t>(shape.size()),
           sizes_.data(), dimensions_.data()};
}

Result<std::shared_ptr<Workspace>> OpenWorkspace(const ingot_model& model, int threads) {
  INGOT_ASSIGN_OR_RETURN(threads, ThreadsOfContext(threads));
  return Workspace::Create(model.loaded, threads);
}

}  // namespace ingot::api

using ingot::api::Guarded;
using ingot::api::PortAt;

ingot_error* ingot_model_load(const char* path, const ingot_load_options* options,
                              ingot_model** model) {
  return Guarded(__func__, {{"path", path}, {"model", model}}, [&] {
    return ingot::api::Load(path, path, ingot::BundleFile::Access::kCopy, options, *model);
  });
}

ingot_error* ingot_model_load_memory(const void* data, size_t bytes,
                                     const ingot_load_options* options, ingot_model** model) {
  return Guarded(__func__, {{"data", data}, {"model", model}}, [&] {
    return ingot::api::LoadMemory({static_cast<const std::byte*>(data), bytes}, options, *model);
  });
}

void ingot_model_free(ingot_model* model) { ingot::api::Free(model); }

ingot_error* ingot_model_concurrency(const ingot_model* model, int threads, int* contexts) {
  return Guarded(__func__, {{"model", model}, {"contexts", contexts}}, [&] {
    INGOT_ASSIGN_OR_RETURN(const int each, ingot::api::ThreadsOfContext(threads));
    const bool on_gpu = ingot::CudaArchitecture(model->loaded->program().target).has_value();
    *contexts = on_gpu ? 1 : std::max(ingot::AvailableCpus() / std::max(each, 1), 1);
    return ingot::Status();
  });
}

size_t ingot_model_input_count(const ingot_model* model) {
  return model != nullptr ? model->inputs.size() : 0;
}

size_t ingot_model_output_count(const ingot_model* model) {
  return model != nullptr ? model->outputs.size() : 0;
}

size_t ingot_model_state_count(const ingot_model* model) {
  return model != nullptr ? model->states.size() : 0;
}

const ingot_port* ingot_model_input(const ingot_model* model, size_t index) {
  return PortAt(model, &ingot_model::inputs, index);
}

const ingot_port* ingot_model_output(const ingot_model* model, size_t index) {
  return PortAt(model, &ingot_model::outputs, index);
}

const ingot_port* ingot_model_state(const ingot_model* model, size_t index) {
  return PortAt(model, &ingot_model::states, index);
}

const char* ingot_model_target(const ingot_model* model) {
  return model != nullptr ? model->loaded->program().target.c_str() : nullptr;
}

const char* ingot_model_note(const ingot_model* model, size_t index) {
  return model != nullptr && index < model->notes.size() ? model->notes[index].c_str() : nullptr;
}
