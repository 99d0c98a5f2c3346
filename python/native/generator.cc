#include "python/native/generator.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <optional>
#include <string>

#include "ingot.hpp"
#include "python/native/gil.h"

namespace ingot::python {
namespace {

namespace nb = nanobind;

void MakeGenerator(Generator* self, const Model& model, int threads,
                   const std::optional<std::string>& cache_memory, int64_t max_sequences,
                   int64_t max_requests, int64_t chunk_tokens, int64_t speculation) {
  const WithoutGil released;
  new (self) Generator(model, {.threads = threads,
                               .cache_memory = cache_memory ? cache_memory->c_str() : nullptr,
                               .max_sequences = max_sequences,
                               .max_requests = max_requests,
                               .chunk_tokens = chunk_tokens,
                               .speculation = speculation});
}

// `sampling` has the attributes of ingot._generation.sampling.Sampling.
std::optional<Request> Submit(Generator& self, const Tokens& prompt, nb::handle sampling,
                              uint64_t tag) {
  const auto stop_tokens = nb::cast<Tokens>(sampling.attr("stop_tokens"));
  return self.Submit(prompt,
                     {.max_tokens = nb::cast<int64_t>(sampling.attr("max_tokens")),
                      .temperature = nb::cast<double>(sampling.attr("temperature")),
                      .top_k = nb::cast<int64_t>(sampling.attr("top_k")),
                      .top_p = nb::cast<double>(sampling.attr("top_p")),
                      .presence_penalty = nb::cast<double>(sampling.attr("presence_penalty")),
                      .frequency_penalty = nb::cast<double>(sampling.attr("frequency_penalty")),
                      .repetition_penalty = nb::cast<double>(sampling.attr("repetition_penalty")),
                      .seed = nb::cast<uint64_t>(sampling.attr("seed")),
                      .stop_tokens = stop_tokens.data(),
                      .stop_token_count = stop_tokens.size(),
                      .ignore_eos = nb::cast<int>(sampling.attr("ignore_eos")),
                      .tag = tag});
}

nb::tuple Statistics(const Generator& self) {
  const ingot_statistics now = self.statistics();
  return nb::make_tuple(now.running, now.waiting, now.blocks, now.used_blocks, now.prompt_tokens,
                        now.cached_tokens, now.generated_tokens, now.drafted_tokens,
                        now.accepted_tokens, now.preemptions, now.calls);
}

}  // namespace

void DefineGenerator(nb::module_& module) {
  const nb::call_guard<WithoutGil> without_gil;
  nb::class_<Request>(module, "Request")
      .def("wait", &Request::Wait, without_gil)
      .def("read", &Request::Read)
      .def("finish", &Request::finish)
      .def("cached_tokens", &Request::cached_tokens)
      .def("cancel", &Request::Cancel);

  nb::class_<Generator>(module, "Generator")
      .def("__init__", MakeGenerator, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg())
      .def("context", &Generator::context)
      .def("vocabulary", &Generator::vocabulary)
      .def("statistics", Statistics)
      .def("submit", Submit)
      .def(
          "poll", [](Generator& self) { return self.Poll(); }, without_gil)
      .def("close", &Generator::Close, without_gil);
}

}  // namespace ingot::python
