// The extension ingot._native: ingot.hpp for Python, with the GIL released during each call.
// ingot/_native.pyi has its types.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingot.hpp"
#include "python/native/arrays.h"
#include "python/native/call_limits.h"
#include "python/native/device_tensor.h"
#include "python/native/digest.h"
#include "python/native/generator.h"
#include "python/native/gil.h"
#include "python/native/handle_pool.h"

namespace ingot::python {
namespace {

using PythonContext = HandlePool<Context>;
using PythonTrainer = HandlePool<Trainer>;

// The pool keeps the model alive.
void MakeContexts(PythonContext* self, const Model& model, int threads,
                  std::optional<uint64_t> seed, size_t count) {
  new (self) PythonContext(count, [&model, threads, seed] {
    Context context(model, threads);
    if (seed) context.SetSeed(*seed);
    return context;
  });
}

void MakeTrainer(PythonTrainer* self, const Model& model, int threads) {
  new (self) PythonTrainer(1, [&model, threads] { return Trainer(model, threads); });
}

std::string Text(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// `source` is a path, or with `in_memory` the bundle itself. `job` has bytes for some of the texts
// of ingot_job_options, by their names.
void LoadModel(Model* self, const nb::bytes& source, bool in_memory,
               const std::optional<std::string>& device, const std::optional<nb::bytes>& weights,
               const nb::dict& job, const nb::callable& note) try {
  struct Listener {
    Interruptible* call;
    nb::handle note;
  } listener = {nullptr, note};
  const auto text = [&](const char* name) {
    return job.contains(name) ? nb::cast<nb::bytes>(job[name]).c_str() : nullptr;
  };
  const ingot_job_options job_options = {
      .size = sizeof(job_options),
      .coordinator = text("coordinator"),
      .timeout = text("timeout"),
      .connect_timeout = text("connect_timeout"),
      .collective_timeout = text("collective_timeout"),
      .token_file = text("token_file"),
      .tls_ca = text("tls_ca"),
      .tls_cert = text("tls_cert"),
      .tls_key = text("tls_key"),
      .interrupt =
          [](void* data) { return Interruptible::Callback(static_cast<Listener*>(data)->call); },
      .note =
          [](const char* message, void* data) {
            const Listener& given = *static_cast<Listener*>(data);
            given.call->Notify(given.note, message);
          },
      .data = &listener};
  const LoadOptions options = {device ? device->c_str() : nullptr,
                               weights ? weights->c_str() : nullptr, &job_options};
  const char* data = source.c_str();
  const size_t size = source.size();
  Interruptible call;
  listener.call = &call;
  if (in_memory) {
    new (self) Model(data, size, options);
  } else {
    new (self) Model(data, options);
  }
} catch (const Error&) {
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  throw;
}

nb::list Describe(const std::vector<const ingot_port*>& ports) {
  nb::list described;
  for (const ingot_port* port : ports) {
    nb::list shape;
    for (int axis = 0; axis < port->rank; ++axis) {
      shape.append(port->shape[axis] >= 0 ? nb::cast(port->shape[axis])
                                          : nb::cast(port->dimensions[axis]));
    }
    described.append(nb::make_tuple(port->name, ingot_type_name(port->type), nb::tuple(shape)));
  }
  return described;
}

// Pairs of bytes, since a file's texts need not be UTF-8.
nb::list Pairs(const std::map<std::string, std::string>& values) {
  nb::list pairs;
  for (const auto& [key, value] : values) {
    pairs.append(nb::make_tuple(nb::bytes(key.c_str()), nb::bytes(value.data(), value.size())));
  }
  return pairs;
}

// By output. A label is an integer, or bytes as above.
nb::dict Labels(const Model& model) {
  nb::dict by_output;
  for (const ingot_labels* each : model.labels()) {
    nb::list labels;
    for (size_t i = 0; i < each->count; ++i) {
      each->strings != nullptr ? labels.append(nb::bytes(each->strings[i]))
                               : labels.append(each->integers[i]);
    }
    by_output[each->output] = labels;
  }
  return by_output;
}

nb::bytes ReadBundle(const Model& model) {
  const size_t size = ingot_model_bundle_size(model.get());
  const nb::bytes bytes(nullptr, size);
  Check(ingot_model_read_bundle(model.get(), const_cast<void*>(bytes.data()), size));
  return bytes;
}

std::string HostTarget() {
  std::array<char, 64> name{};
  Check(ingot_host_target(name.data(), name.size()));
  return name.data();
}

void CheckNoViews(const PythonContext& self) {
  if (self.is_leased()) {
    throw Error(INGOT_BAD_INPUT,
                "arrays from a run with copy=False still view this context's memory; delete them "
                "before the next run");
  }
}

void BeginRun(PythonContext& self, Context& context, std::optional<uint64_t> number,
              const CallLimits& limits) {
  CheckNoViews(self);
  if (number) context.SetRunNumber(*number);
  limits.ApplyTo(context);
}

// A run whose outputs are the caller's to keep.
nb::dict Call(PythonContext& self, const Model& model, const Arguments& inputs, nb::handle out,
              uintptr_t stream, std::optional<uint64_t> number, const CallLimits& limits) {
  const Arguments buffers(out, Arguments::Kind::kOutputs, stream);
  const std::vector<ingot_argument> given = inputs.list();
  const std::vector<ingot_argument> wanted = buffers.list();
  const std::vector<const ingot_port*> ports = model.outputs();
  const auto run = [&](Context& context) {
    BeginRun(self, context, number, limits);
    const ingot_call call = {sizeof(call),  given.data(),  given.size(),
                             wanted.data(), wanted.size(), std::bit_cast<void*>(stream)};
    std::vector<DLManagedTensorVersioned*> made(ports.size());
    Check(ingot_context_call(context.get(), &call, made.data()));
    std::vector<std::shared_ptr<DLManagedTensorVersioned>> results(made.size());
    for (size_t i = 0; i < made.size(); ++i) {
      if (made[i] != nullptr) results[i].reset(made[i], made[i]->deleter);
    }
    return results;
  };
  nb::dict outputs;
  for (size_t i = 0; const auto& result : self.Use(run, limits)) {
    const ingot_port& port = *ports[i++];
    outputs[port.name] = result == nullptr ? nb::object(out[port.name])
                         : result->dl_tensor.device.device_type == kDLCPU
                             ? Output(port, result).ToNumpy()
                             : nb::cast(DeviceTensor{port.type, result});
  }
  return outputs;
}

nb::dict Run(PythonContext& self, const Model& model, nb::handle mapping, nb::handle out,
             uintptr_t stream, bool copy, std::optional<uint64_t> number, double timeout,
             const Cancellation* cancellation) {
  const CallLimits limits(timeout, cancellation);
  const Arguments inputs(mapping, Arguments::Kind::kInputs, stream);
  if (copy || !out.is_none() || stream != 0 || inputs.is_on_gpu()) {
    return Call(self, model, inputs, out.is_none() ? nb::dict() : nb::borrow(out), stream, number,
                limits);
  }
  const Tensors given = inputs.OnHost();
  const auto run = [&](Context& context) {
    BeginRun(self, context, number, limits);
    const Tensors tensors = context.Run(given);
    const std::shared_ptr<void> lease = self.Lease();
    std::vector<Output> outputs;
    for (const ingot_tensor& tensor : tensors) {
      const bool is_view = tensor.bytes > 0 && !inputs.Contains(tensor.data);
      outputs.push_back(is_view ? Output(tensor, lease) : Output(tensor));
    }
    return outputs;
  };
  return ToDict(self.Use(run, limits));
}

// Both are pools of one. To hold both at once could deadlock, so the library guards the source.
void CopyState(PythonContext& self, PythonContext& source) {
  Context* const from = source.Use([](Context& context) { return &context; });
  self.Use([&](Context& context) {
    CheckNoViews(self);
    context.CopyState(*from);
  });
}

nb::dict Predict(PythonTrainer& self, nb::handle mapping) {
  const Arguments inputs(mapping);
  return ToDict(self.Use([&](Trainer& trainer) {
    const Tensors tensors = trainer.Predict(inputs.OnHost());
    return std::vector<Output>(tensors.begin(), tensors.end());
  }));
}

template <auto kMethod>
nb::tuple Measure(PythonTrainer& self, nb::handle mapping) {
  const Arguments batch(mapping);
  const ingot_metrics metrics =
      self.Use([&](Trainer& trainer) { return (trainer.*kMethod)(batch.OnHost()); });
  return nb::make_tuple(metrics.samples, metrics.loss, metrics.accuracy);
}

void Accumulate(PythonTrainer& self, nb::handle mapping) {
  const Arguments batch(mapping);
  self.Use([&](Trainer& trainer) { trainer.Accumulate(batch.OnHost()); });
}

// A method whose arguments are plain values.
template <typename Handle, typename Result, typename... Arguments>
auto Plain(Result (Handle::*method)(Arguments...)) {
  return [method](HandlePool<Handle>& self, Arguments... arguments) {
    return self.Use([&](Handle& handle) { return (handle.*method)(arguments...); });
  };
}

// A method that takes a path, and then plain values.
template <typename... Arguments>
auto OnPath(void (Trainer::*method)(const std::string&, Arguments...)) {
  return [method](PythonTrainer& self, const nb::bytes& path, Arguments... arguments) {
    Plain(method)(self, Text(path), arguments...);
  };
}

void RaiseInPython(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    try {
      const nb::object raised = nb::module_::import_("ingot._errors")
                                    .attr("error_for")(error.code(), nb::bytes(error.what()));
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    } catch (nb::python_error& interruption) {
      // A signal that came during the call is handled in the first Python code to run after it.
      interruption.restore();
    }
  }
}

void Define(nb::module_& module) {
  // A model may well be alive when the interpreter ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(RaiseInPython);
  ingot_set_spelling(INGOT_SPELL_PYTHON);
  module.attr("VERSION") = ingot_version();
  module.def("host_target", HostTarget);
  DefineDigests(module);

  nb::class_<Model>(module, "Model")
      .def("__init__", LoadModel, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
           nb::arg(), nb::arg())
      .def("inputs", [](const Model& self) { return Describe(self.inputs()); })
      .def("outputs", [](const Model& self) { return Describe(self.outputs()); })
      .def("states", [](const Model& self) { return Describe(self.states()); })
      .def("target", &Model::target)
      .def("metadata", [](const Model& self) { return Pairs(self.metadata()); })
      .def("files", [](const Model& self) { return Pairs(self.files()); })
      .def("generates", &Model::generates)
      .def("has_independent_samples", &Model::has_independent_samples)
      .def("labels", Labels)
      .def("read_bundle", ReadBundle)
      .def("devices", &Model::devices)
      .def("rank", &Model::rank)
      .def("process_id", &Model::process_id)
      .def("concurrency", &Model::Concurrency)
      .def("notes", [](const Model& self) {
        nb::list notes;
        for (const char* note : self.notes()) {
          notes.append(nb::make_tuple(note, ingot_model_note_subject(self.get(), notes.size())));
        }
        return notes;
      });

  nb::class_<Cancellation>(module, "Cancellation",
                           "Ends the calls that have it as `cancellation=`, now and from now on.")
      .def(nb::init())
      .def("request", &Cancellation::Request)
      .def_prop_ro("is_requested", &Cancellation::is_requested);

  DeviceTensor::Define(module);
  nb::class_<PythonContext>(module, "Context")
      .def("__init__", MakeContexts, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::keep_alive<1, 2>())
      .def("run", Run, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg(), nb::arg().none())
      .def("wait",
           [](PythonContext& self) {
             self.Use([](Context& context) { Check(ingot_context_wait(context.get())); });
           })
      .def("reset_state", Plain(&Context::ResetState))
      .def("copy_state", CopyState)
      .def("truncate_state", Plain(&Context::TruncateState));
  DefineGenerator(module);

  nb::class_<PythonTrainer>(module, "Trainer")
      .def("__init__", MakeTrainer, nb::keep_alive<1, 2>())
      .def("set", Plain(&Trainer::Set))
      .def("set_seed", Plain(&Trainer::SetSeed))
      .def("set_ignored_label", Plain(&Trainer::SetIgnoredLabel))
      .def("accumulate", Accumulate, nb::arg().none())
      .def("step", Measure<&Trainer::Step>, nb::arg().none())
      .def("evaluate", Measure<&Trainer::Evaluate>, nb::arg().none())
      .def("predict", Predict, nb::arg().none())
      .def("steps",
           [](PythonTrainer& self) { return self.Use([](Trainer& each) { return each.steps(); }); })
      .def("save_weights", OnPath(&Trainer::SaveWeights))
      .def("save_checkpoint", OnPath(&Trainer::SaveCheckpoint))
      .def("restore", OnPath(&Trainer::Restore));
}

}  // namespace
}  // namespace ingot::python

// NOLINTNEXTLINE: the macro's own names and arguments.
NB_MODULE(_native, module) { ingot::python::Define(module); }
