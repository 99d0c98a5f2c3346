#include "runtime/api/model.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>
#include <utility>

#include "base/system/cpu_target.h"
#include "base/system/limits.h"
#include "formats/abi/cuda_abi.h"
#include "formats/manifest/expression.h"
#include "formats/manifest/random_abi.h"
#include "runtime/api/boundary.h"
#include "runtime/api/options.h"
#include "runtime/api/spelling.h"
#include "runtime/job/loader.h"

namespace ingot::api {
namespace {

// Those of the release that brought each struct. They stay as they are when fields are added.
constexpr size_t kLeastLoadOptions = offsetof(ingot_load_options, weights) + sizeof(const char*);
constexpr size_t kLeastJobOptions = offsetof(ingot_job_options, data) + sizeof(void*);

std::optional<std::string> Given(const char* text) {
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

Result<std::shared_ptr<job::RemoteModel>> StartRanks(job::OpenedBundle opened, const char* device,
                                                     const ingot_job_options& given) {
  struct CallbackPoller final : Poller {
    explicit CallbackPoller(const ingot_job_options& options) : options(options) {}
    Status Poll() override {
      if (options.interrupt == nullptr || options.interrupt(options.data) == 0) return {};
      return {StatusCode::kDeadline, "the call was interrupted"};
    }
    const ingot_job_options& options;
  } poller(given);
  const auto note = [&](std::string_view text) {
    if (given.note != nullptr) given.note(ForCaller(text).c_str(), given.data);
  };
  const job::GivenOptions options = {.coordinator = Given(given.coordinator),
                                     .timeout = Given(given.timeout),
                                     .connect_timeout = Given(given.connect_timeout),
                                     .collective_timeout = Given(given.collective_timeout),
                                     .token_file = Given(given.token_file),
                                     .tls_ca = Given(given.tls_ca),
                                     .tls_cert = Given(given.tls_cert),
                                     .tls_key = Given(given.tls_key)};
  // Other hosts may take minutes to come, and a fork need not wait for them.
  const ForkGuard::Pause pause;
  return job::RemoteModel::Load(std::move(opened), {Given(device), options, &poller, note});
}

void DescribePorts(ingot_model& model) {
  const manifest::EntryPoint& entry = manifest::DescribingEntryPoint(*model.program);
  const auto describe = [&](const auto& declared, std::deque<Port>& ports) {
    for (const auto& each : declared) ports.emplace_back(entry, each.name, each.type, each.shape);
  };
  describe(CallerInputs(entry), model.inputs);
  describe(entry.outputs, model.outputs);
  describe(entry.states, model.states);
}

void DescribeLabels(ingot_model& model) {
  for (const auto& [output, strings, integers] : model.bundle->manifest().labels) {
    std::vector<const char*>& texts = model.label_strings.emplace_back();
    for (const std::string& each : strings) texts.push_back(each.c_str());
    model.labels.push_back(
        texts.empty() ? ingot_labels{output.c_str(), integers.size(), nullptr, integers.data()}
                      : ingot_labels{output.c_str(), texts.size(), texts.data(), nullptr});
  }
}

std::vector<ingot_property> Describe(std::span<const manifest::Property> properties) {
  std::vector<ingot_property> described;
  for (const auto& [key, value] : properties) {
    described.push_back({key.c_str(), value.c_str(), value.size()});
  }
  return described;
}

Status Load(job::BundleSource source, const ingot_load_options* given,
            const ingot_job_options* given_job, ingot_model*& result) {
  const ForkGuard guard;
  INGOT_ASSIGN_OR_RETURN(const auto options,
                         ReadOptions(given, "ingot_load_options", kLeastLoadOptions));
  INGOT_ASSIGN_OR_RETURN(const auto job_options,
                         ReadOptions(given_job, "ingot_job_options", kLeastJobOptions));
  source.weights = Given(options.weights);
  INGOT_ASSIGN_OR_RETURN(job::OpenedBundle opened, job::OpenBundle(source));
  const std::vector<std::string> weight_notes = opened.notes;

  auto model = std::make_unique<ingot_model>();
  model->devices = static_cast<int>(opened.bundle.mesh().ranks());
  if (model->devices == 1) {
    INGOT_ASSIGN_OR_RETURN(model->local,
                           job::LoadModel(std::move(opened.bundle), Given(options.device), {}));
    model->bundle = &model->local->bundle();
    model->program = &model->local->program();
    model->notes = model->local->loaded().notes();
  } else {
    INGOT_ASSIGN_OR_RETURN(model->remote,
                           StartRanks(std::move(opened), options.device, job_options));
    model->bundle = &model->remote->bundle();
    model->program = &model->remote->program();
    model->notes = model->remote->notes();
  }
  model->device_notes = model->notes.size();
  model->notes.insert(model->notes.end(), weight_notes.begin(), weight_notes.end());
  for (std::string& note : model->notes) note = ForCaller(note);
  DescribePorts(*model);
  DescribeLabels(*model);
  model->metadata = Describe(model->bundle->manifest().metadata);
  model->files = Describe(model->bundle->manifest().files);
  result = model.release();
  return {};
}

// A file in memory has the alignment of any other, and another process can read it.
Status LoadMemory(const void* data, size_t bytes, const ingot_load_options* options,
                  const ingot_job_options* job, ingot_model*& result) {
  const FileDescriptor file(memfd_create("ingot-bundle", MFD_CLOEXEC));
  if (!file.valid() || !file.WriteAll({static_cast<const std::byte*>(data), bytes})) {
    return Failed("cannot copy the bundle's {} bytes: {}", bytes, std::strerror(errno));
  }
  return Load({.path = job::PathOf(file), .name = "(memory)", .access = BundleFile::Access::kMap},
              options, job, result);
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

Result<std::unique_ptr<job::Session>> OpenSession(const ingot_model& model, job::Session::Kind kind,
                                                  int threads) {
  if (model.remote != nullptr) return model.remote->OpenSession(kind, threads);
  const ForkGuard guard;
  INGOT_ASSIGN_OR_RETURN(threads, job::ChooseThreads(threads, {.cpus = AvailableCpus()}));
  INGOT_ASSIGN_OR_RETURN(auto workspace, Workspace::Create(model.local, threads));
  INGOT_ASSIGN_OR_RETURN(auto session, job::LocalSession::Open(kind, std::move(workspace)));
  return session;
}

}  // namespace ingot::api

using ingot::api::Guarded;
using ingot::api::PortAt;

ingot_error* ingot_model_load(const char* path, const ingot_load_options* options,
                              ingot_model** model) {
  return Guarded(__func__, {{"path", path}, {"model", model}},
                 [&] { return ingot::api::Load({path}, options, nullptr, *model); });
}

ingot_error* ingot_model_load_memory(const void* data, size_t bytes,
                                     const ingot_load_options* options, ingot_model** model) {
  return Guarded(__func__, {{"data", data}, {"model", model}},
                 [&] { return ingot::api::LoadMemory(data, bytes, options, nullptr, *model); });
}

ingot_error* ingot_job_load(const char* path, const ingot_load_options* options,
                            const ingot_job_options* job, ingot_model** model) {
  return Guarded(__func__, {{"path", path}, {"model", model}},
                 [&] { return ingot::api::Load({path}, options, job, *model); });
}

ingot_error* ingot_job_load_memory(const void* data, size_t bytes,
                                   const ingot_load_options* options, const ingot_job_options* job,
                                   ingot_model** model) {
  return Guarded(__func__, {{"data", data}, {"model", model}},
                 [&] { return ingot::api::LoadMemory(data, bytes, options, job, *model); });
}

void ingot_model_free(ingot_model* model) { ingot::api::Free(model); }

ingot_error* ingot_model_concurrency(const ingot_model* model, int threads, int* contexts) {
  return Guarded(__func__, {{"model", model}, {"contexts", contexts}}, [&] {
    const int cpus = ingot::AvailableCpus();
    INGOT_ASSIGN_OR_RETURN(const int each, ingot::job::ChooseThreads(threads, {.cpus = cpus}));
    const bool takes_turns = model->devices > 1 || ingot::CudaArchitecture(model->program->target);
    *contexts = takes_turns ? 1 : std::max(cpus / std::max(each, 1), 1);
    return ingot::Status();
  });
}

int ingot_model_devices(const ingot_model* model) { return model != nullptr ? model->devices : 0; }

int ingot_model_rank(const ingot_model* model) {
  return model != nullptr && model->remote ? model->remote->rank() : 0;
}

int ingot_model_process_id(const ingot_model* model, int rank) {
  return model != nullptr && model->remote ? model->remote->ProcessOf(rank) : 0;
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

const ingot_property* ingot_model_metadata(const ingot_model* model, size_t index) {
  return model != nullptr && index < model->metadata.size() ? &model->metadata[index] : nullptr;
}

const ingot_property* ingot_model_file(const ingot_model* model, size_t index) {
  return model != nullptr && index < model->files.size() ? &model->files[index] : nullptr;
}

int ingot_model_has_independent_samples(const ingot_model* model) {
  return model != nullptr && model->bundle->manifest().has_independent_samples ? 1 : 0;
}

int ingot_model_generates(const ingot_model* model) {
  return model != nullptr && model->bundle->manifest().generation ? 1 : 0;
}

const ingot_labels* ingot_model_labels(const ingot_model* model, size_t index) {
  return model != nullptr && index < model->labels.size() ? &model->labels[index] : nullptr;
}

size_t ingot_model_bundle_size(const ingot_model* model) {
  return model != nullptr ? model->bundle->file_bytes() : 0;
}

ingot_error* ingot_model_read_bundle(const ingot_model* model, void* buffer, size_t capacity) {
  return Guarded(__func__, {{"model", model}, {"buffer", buffer}}, [&] {
    const size_t bytes = model->bundle->file_bytes();
    if (capacity < bytes) {
      return ingot::BadInput("the bundle has {} bytes, and its buffer {}", bytes, capacity);
    }
    return model->bundle->ReadWhole({static_cast<std::byte*>(buffer), bytes});
  });
}

ingot_error* ingot_host_target(char* buffer, size_t capacity) {
  return Guarded(__func__, {{"buffer", buffer}}, [&] {
    INGOT_ASSIGN_OR_RETURN(const ingot::CpuTarget host, ingot::HostCpuTarget());
    const std::string name = Name(host);
    if (capacity <= name.size()) return ingot::BadInput("the buffer is too small for '{}'", name);
    std::memcpy(buffer, name.c_str(), name.size() + 1);
    return ingot::Status();
  });
}

const char* ingot_model_target(const ingot_model* model) {
  return model != nullptr ? model->program->target.c_str() : nullptr;
}

const char* ingot_model_note(const ingot_model* model, size_t index) {
  return model != nullptr && index < model->notes.size() ? model->notes[index].c_str() : nullptr;
}

const char* ingot_model_note_subject(const ingot_model* model, size_t index) {
  if (ingot_model_note(model, index) == nullptr) return nullptr;
  return index < model->device_notes ? "device" : "weights";
}
