#include "runtime/cuda/libraries/cudnn/descriptors.h"

#include <algorithm>
#include <array>

#include "runtime/cuda/shared_library.h"

namespace ingot::cuda {

namespace {

// cuDNN compiles kernels with NVRTC, which looks for its built-ins on the system's path alone.
void LoadNvrtcBuiltIns() {
  for (const int major : {12, 13}) {
    std::vector<std::string> names;
    for (int minor = 9; minor >= 0; --minor) {
      names.push_back(std::format("libnvrtc-builtins.so.{}.{}", major, minor));
    }
    // Without them, plans fail and say why.
    static_cast<void>(OpenSharedLibrary(names, {}));
  }
}

}  // namespace

Status CudnnApi::Check(cudnnStatus_t status) const {
  if (status == CUDNN_STATUS_SUCCESS) return {};
  std::array<char, 512> detail{};
  GetLastErrorString(detail.data(), detail.size() - 1);
  return Failed("{}{}{}", GetErrorString(status), detail[0] != '\0' ? ": " : "",
                std::string_view(detail.data()));
}

Result<CudnnApi> CudnnApi::Load() {
  const std::string file = "libcudnn.so.9";
  INGOT_ASSIGN_OR_RETURN(const SharedLibrary library, OpenSharedLibrary(std::span(&file, 1)));
  // That library only forwards to this one, and aborts if it cannot.
  const std::string graph = "libcudnn_graph.so.9";
  INGOT_RETURN_IF_ERROR(OpenSharedLibrary(std::span(&graph, 1)).status());
  LoadNvrtcBuiltIns();
  CudnnApi api;
#define INGOT_FIND(name) INGOT_RETURN_IF_ERROR(library.Find("cudnn" #name, api.name));
  INGOT_CUDNN_FUNCTIONS(INGOT_FIND)
#undef INGOT_FIND
  return api;
}

Descriptor Descriptors::Make(cudnnBackendDescriptorType_t type,
                             std::initializer_list<Attribute> attributes) {
  const Descriptor descriptor = Create(type);
  for (const auto& [name, value_type, count, values] : attributes) {
    if (!status_.ok()) break;
    if (count == 0) continue;
    status_ =
        api_.Check(api_.BackendSetAttribute(descriptor.handle, name, value_type, count, values));
    if (!status_.ok()) {
      status_ = status_.At(std::format("setting attribute {}", static_cast<int>(name)));
    }
  }
  if (!status_.ok()) return {};
  status_ = api_.Check(api_.BackendFinalize(descriptor.handle));
  if (!status_.ok()) {
    status_ = status_.At(std::format("finalising a descriptor of type {}", static_cast<int>(type)));
  }
  return descriptor;
}

std::vector<Descriptor> Descriptors::GetDescriptors(Descriptor from,
                                                    cudnnBackendAttributeName_t name,
                                                    cudnnBackendDescriptorType_t type,
                                                    int64_t most) {
  if (most == 0) return {};
  std::vector<Descriptor> values(most);
  std::ranges::generate(values, [&] { return Create(type); });
  values.resize(Read(from, name, kAttributeType<Descriptor>, most, values.data()));
  return values;
}

Descriptor Descriptors::Create(cudnnBackendDescriptorType_t type) {
  Descriptor descriptor;
  if (status_.ok()) status_ = api_.Check(api_.BackendCreateDescriptor(type, &descriptor.handle));
  if (!status_.ok()) return {};
  owned_.push_back(gpu_ != nullptr
                       ? gpu_->Own(descriptor.handle, api_.BackendDestroyDescriptor)
                       : std::shared_ptr<void>(descriptor.handle, api_.BackendDestroyDescriptor));
  return descriptor;
}

int64_t Descriptors::Read(Descriptor from, cudnnBackendAttributeName_t name,
                          cudnnBackendAttributeType_t type, int64_t most, void* values) {
  int64_t count = 0;
  if (status_.ok()) {
    status_ = api_.Check(api_.BackendGetAttribute(from.handle, name, type, most, &count, values));
  }
  if (!status_.ok()) return 0;
  return most == 0 ? count : std::min(count, most);
}

}  // namespace ingot::cuda
