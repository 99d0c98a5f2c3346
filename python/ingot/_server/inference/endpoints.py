"""The routes under /v2."""

from typing import Any

import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ... import Model, Port, __version__
from ..errors import RequestError, bad_request, quoted
from ..http.responses import PartsResponse, to_json
from ..models.calls import Call, SequenceStep, Tensors
from ..models.choices import Choices
from ..models.loaded import Decoder, Predictor
from ..models.served import Models, ServedModel
from ..offload import Offload
from ..options import Options
from . import answers, tensors
from .requests import Header, Signature, read_header

_HEADER_LENGTH = "Inference-Header-Content-Length"
_EXTENSIONS = ["binary_tensor_data", "model_configuration", "sequence", "sequence(string_id)"]


def _stands_for_strings(model: Model, port: Port) -> bool:
    return port.name in model.labels and port.type.startswith(("i", "u"))


def _signature(loaded: Decoder | Predictor) -> Signature:
    if isinstance(loaded, Decoder):
        inputs = [Port("text_input", "string", (1,)), Port("input_ids", "i64", ("tokens",))]
        outputs = [Port("text_output", "string", (1,)), Port("output_ids", "i64", ("tokens",))]
        first = 0 if loaded.has_tokenizer else 1
        return Signature(inputs[first:], outputs[first:], generates=True)
    model = loaded.model
    outputs = [
        port._replace(type="string") if _stands_for_strings(model, port) else port
        for port in model.outputs
    ]
    return Signature(model.inputs, outputs, has_states=bool(model.states))


def _split_body(request: Request) -> tuple[bytearray, memoryview]:
    body: bytearray = request.state.body
    length = request.headers.get(_HEADER_LENGTH)
    if length is None:
        return body, memoryview(b"")
    if not (
        length.isascii() and length.isdigit() and len(length) < 20 and int(length) <= len(body)
    ):
        raise bad_request(f"{_HEADER_LENGTH} is {quoted(length)}, for a body of {len(body)} bytes")
    return body[: int(length)], memoryview(body)[int(length) :]


class InferenceEndpoints:
    def __init__(self, models: Models, offload: Offload, options: Options) -> None:
        self._models = models
        self._offload = offload
        self._most_json_elements = options.max_body // 4

    def routes(self) -> list[Route]:
        of_models = [
            Route(f"/v2/models/{{name}}{version}{suffix}", endpoint, methods=[method])
            for version in ("", "/versions/{version}")
            for suffix, endpoint, method in (
                ("/infer", self.infer, "POST"),
                ("/ready", self.model_ready, "GET"),
                ("/config", self.model_config, "GET"),
                ("", self.model_metadata, "GET"),
            )
        ]
        index = Route("/v2/repository/index", self.repository_index, methods=["POST"])
        return [*of_models, index, Route("/v2", self.server_metadata)]

    async def server_metadata(self, request: Request) -> Response:
        server = {"name": "ingot", "version": __version__, "extensions": _EXTENSIONS}
        return PartsResponse([to_json(server)])

    async def repository_index(self, request: Request) -> Response:
        states = {True: "READY", False: "LOADING"}
        index = [
            {"name": name, "version": answers.VERSION, "state": states[model.is_ready]}
            for name, model in self._models.items()
        ]
        return PartsResponse([to_json(index)])

    async def model_ready(self, request: Request) -> Response:
        model = self._find(request)
        return PartsResponse([to_json({"name": model.name, "ready": bool(model.loaded)})])

    async def model_metadata(self, request: Request) -> Response:
        model = self._find(request)
        signature = _signature(model.loaded)
        labels = model.loaded.model.labels if isinstance(model.loaded, Predictor) else {}
        metadata = {
            "name": model.name,
            "versions": [answers.VERSION],
            "platform": "ingot",
            "inputs": [answers.describe_port(port) for port in signature.inputs],
            "outputs": [
                answers.describe_port(port)
                | ({"labels": labels[port.name]} if port.name in labels else {})
                for port in signature.outputs
            ],
        }
        return PartsResponse([to_json(metadata)])

    async def model_config(self, request: Request) -> Response:
        model = self._find(request)
        signature = _signature(model.loaded)
        config = {
            "name": model.name,
            "platform": "ingot",
            "max_batch_size": 0,  # To Triton's clients this says that `dims` are whole shapes.
            "input": [answers.configure_port(port) for port in signature.inputs],
            "output": [answers.configure_port(port) for port in signature.outputs],
        }
        return PartsResponse([to_json(config)])

    async def infer(self, request: Request) -> Response:
        model = self._find(request)
        with model.admit() as loaded:
            signature = _signature(loaded)
            text, binary = _split_body(request)
            header = await self._offload.for_json(len(text), read_header, text, signature)
            request.state.is_repeatable = header.sequence is None
            inputs = header.with_binary_data(binary)
            if isinstance(loaded, Decoder):
                outputs = await self._generate(model.name, loaded, inputs, header)
            else:
                outputs = await self._predict(loaded, inputs, header)
            return await self._answer(model.name, signature, header, outputs)

    def _find(self, request: Request) -> ServedModel:
        model = self._models[request.path_params["name"]]
        request.state.model = model.name
        if request.path_params.get("version", answers.VERSION) != answers.VERSION:
            raise RequestError(404, f"model '{model.name}' has only version {answers.VERSION}")
        return model

    async def _predict(self, loaded: Predictor, inputs: Tensors, header: Header) -> Tensors:
        call = Call(inputs, SequenceStep(*header.sequence) if header.sequence else None)
        (outputs,) = await loaded.batcher.run(loaded.calls, [call])
        for port in loaded.model.outputs:
            if _stands_for_strings(loaded.model, port):
                labels = np.array(loaded.model.labels[port.name], object)
                outputs[port.name] = np.asarray(labels[outputs[port.name]], object)
        return outputs

    async def _generate(
        self, name: str, loaded: Decoder, inputs: Tensors, header: Header
    ) -> Tensors:
        prompt = inputs["text_input"].item() if "text_input" in inputs else inputs["input_ids"]
        with Choices(name, loaded.generator) as choices:
            await self._offload.in_thread(choices.submit, [prompt], 1, header.sampling)
            (whole,) = await choices.whole()
        return {
            "text_output": np.array([whole.text], object),
            "output_ids": np.array(whole.tokens, np.int64),
        }

    async def _answer(
        self, name: str, signature: Signature, header: Header, arrays: Tensors
    ) -> Response:
        datatypes = {port.name: tensors.DATATYPES[port.type] for port in signature.outputs}
        outputs, parts = [], []
        for output, is_binary in header.outputs.items():
            array = arrays[output]
            if is_binary:
                parts.append(await self._to_bytes(array))
            data = len(parts[-1]) if is_binary else array
            outputs.append(answers.Output(output, datatypes[output], array.shape, data))
        elements = sum(arrays[each].size for each, binary in header.outputs.items() if not binary)
        if elements > self._most_json_elements:
            raise bad_request(f"{elements} elements are too many for JSON; ask for binary_data")
        head: dict[str, Any] = {"model_name": name, "model_version": answers.VERSION}
        if header.id is not None:
            head["id"] = header.id
        text = await self._offload.for_json(8 * elements, answers.write_header, head, outputs)
        if not parts:
            return PartsResponse([text])
        length = {_HEADER_LENGTH: str(len(text))}
        return PartsResponse([text, *parts], "application/octet-stream", length)

    async def _to_bytes(self, array: Any) -> memoryview:
        if array.dtype == object:
            return await self._offload.in_thread(tensors.to_bytes, array)
        return tensors.to_bytes(array)
