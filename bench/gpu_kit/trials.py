"""What it means to check and to time each kind of work, in Ingot and in PyTorch alike.

Both take and give the same types, on the device, and queue their work on the same stream.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import ingot
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.gpu_kit import networks, timing
from bench.models import dynamo

Tensors = dict[str, Tensor]
Rival = Literal["eager", "compile", "compile_graph"]

DTYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

# A sequence of kernels is replayed as a CUDA graph by its third call at the latest.
_CALLS = 4


class DifferenceError(Exception):
    """Two calls that must give the same bits did not."""


@dataclass(frozen=True)
class Setting:
    device: str
    precision: str

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    @property
    def stream(self) -> object:
        return torch.cuda.current_stream() if self.device == "cuda" else None

    def placed(self, module: nn.Module, dtype: torch.dtype) -> nn.Module:
        """A copy for PyTorch to run, in its faster layout."""
        torch.backends.cuda.matmul.allow_tf32 = self.precision == "tf32"
        torch.backends.cudnn.allow_tf32 = self.precision == "tf32"
        return copy.deepcopy(module).to(self.device, dtype, memory_format=torch.channels_last)


class Trial(Protocol):
    @property
    def module(self) -> nn.Module:
        """In f32, on the host."""

    def sample(self) -> list[Tensor]:
        """Arguments for the module."""

    def export(self, path: Path, precision: str) -> list[str]:
        """Writes the ONNX file, and gives the flags with which to compile it."""

    def torch_answers(self, setting: Setting) -> list[Tensor]: ...

    def ingot_answers(self, model: ingot.Model, setting: Setting) -> list[Tensor]: ...

    def torch_work(self, setting: Setting, rival: Rival) -> timing.Work: ...

    def ingot_work(self, model: ingot.Model, setting: Setting) -> timing.Work: ...

    def needed_bytes(self, setting: Setting) -> int:
        """The least that the work must read and write."""


def _cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype) if x.is_floating_point() else x


def _as_rival[**P, R](
    function: Callable[P, R], rival: Rival, *, dynamic: bool = False
) -> Callable[P, R]:
    if rival == "eager":
        return function
    compiled: Callable[P, R] = torch.compile(function, dynamic=dynamic)
    return compiled


@dataclass(frozen=True)
class Forward:
    """Calls of a module, one for each of `batches`."""

    module: nn.Module
    batches: list[Tensors]
    outputs: list[str]
    is_model: bool = False
    """A model keeps its f32 inputs and outputs in any precision. A kernel moves only its type."""
    dynamic_shapes: object = None

    def sample(self) -> list[Tensor]:
        return list(self.batches[0].values())

    def _port_type(self, precision: str) -> torch.dtype:
        return torch.float32 if self.is_model else DTYPES[precision]

    def inputs(self, setting: Setting) -> list[Tensors]:
        dtype = self._port_type(setting.precision)
        return [
            {name: _cast(x, dtype).to(setting.device) for name, x in batch.items()}
            for batch in self.batches
        ]

    def export(self, path: Path, precision: str) -> list[str]:
        module = copy.deepcopy(self.module).to(self._port_type(precision))
        dynamo.export(
            module,
            self.inputs(Setting("cpu", precision))[0],
            self.outputs,
            path,
            self.dynamic_shapes,
        )
        return ["--precision", precision] if self.is_model else []

    def _torch_calls(self, setting: Setting, rival: Rival) -> Callable[[], list[Tensor]]:
        module = setting.placed(self.module, setting.dtype)
        dtype, port_type = setting.dtype, self._port_type(setting.precision)

        def forward(*inputs: Tensor) -> list[Tensor]:
            result = module(*(_cast(x, dtype) for x in inputs))
            return [
                _cast(y, port_type) for y in (result if isinstance(result, tuple) else (result,))
            ]

        def laid_out(x: Tensor) -> Tensor:
            convolves = self.is_model and any(
                isinstance(layer, nn.Conv2d) for layer in module.modules()
            )
            return (
                x.contiguous(memory_format=torch.channels_last) if convolves and x.dim() == 4 else x
            )

        batches = [[laid_out(x) for x in batch.values()] for batch in self.inputs(setting)]
        function = _as_rival(forward, rival, dynamic=self.dynamic_shapes is not None)
        return lambda: [y for batch in batches for y in function(*batch)]

    def torch_answers(self, setting: Setting) -> list[Tensor]:
        return self._torch_calls(setting, "eager")()

    def ingot_answers(self, model: ingot.Model, setting: Setting) -> list[Tensor]:
        """Every way to call the model must give the bits of the first, which is from the host."""
        answers = []
        for batch in self.inputs(setting):
            first = model.run({name: x.cpu().numpy() for name, x in batch.items()})
            wanted = {name: torch.from_numpy(y).to(setting.device) for name, y in first.items()}
            for call in range(_CALLS):
                out = (
                    {name: torch.empty_like(y) for name, y in wanted.items()} if call % 2 else None
                )
                given = model.run(batch, out=out, stream=setting.stream)
                if not all(
                    torch.equal(torch.from_dlpack(given[name]), y) for name, y in wanted.items()
                ):
                    raise DifferenceError(f"call {call + 2} gives other bits than the first")
            model.wait()
            answers += [wanted[name] for name in self.outputs]
        return answers

    def torch_work(self, setting: Setting, rival: Rival) -> timing.Work:
        work = self._torch_calls(setting, rival)
        return timing.captured(work) if rival == "compile_graph" else work

    def ingot_work(self, model: ingot.Model, setting: Setting) -> timing.Work:
        stream = setting.stream
        calls = [
            (batch, {name: torch.from_dlpack(y).clone() for name, y in model.run(batch).items()})
            for batch in self.inputs(setting)
        ]
        return lambda: [model.run(batch, out=out, stream=stream) for batch, out in calls]

    def needed_bytes(self, setting: Setting) -> int:
        inputs = [x for batch in self.inputs(setting) for x in batch.values()]
        return sum(x.nbytes for x in inputs + self.torch_answers(setting))


@dataclass(frozen=True)
class Decoding:
    """One token at a time, after a prompt."""

    module: networks.Decoder
    prompt: Tensor

    def sample(self) -> list[Tensor]:
        return [self.prompt[:, :3], *self.module.empty_caches(5)]

    def export(self, path: Path, precision: str) -> list[str]:
        module = copy.deepcopy(self.module).to(DTYPES[precision])
        past = {f"past.{i}": cache for i, cache in enumerate(module.empty_caches(5))}
        outputs = ["logits", *(f"present.{i}" for i in range(len(past)))]
        shapes = ({1: "tokens"}, ({2: "past"},) * len(past))
        dynamo.export(module, {"ids": self.prompt[:, :3], **past}, outputs, path, shapes)
        return ["--state", "past.*=present.*"]

    def _pieces(self, setting: Setting) -> list[Tensor]:
        """The prompt, and then a few of its tokens again."""
        prompt = self.prompt.to(setting.device)
        return [prompt, *(token.clone() for token in prompt[:, :_CALLS].split(1, 1))]

    def torch_answers(self, setting: Setting) -> list[Tensor]:
        module = setting.placed(self.module, setting.dtype)
        length = self.prompt.shape[1] + _CALLS
        caches, pieces = module.empty_caches(length), self._pieces(setting)
        positions = torch.arange(length, device=setting.device).split(
            [ids.shape[1] for ids in pieces]
        )
        return [module.step(ids, at, caches) for ids, at in zip(pieces, positions, strict=True)]

    def ingot_answers(self, model: ingot.Model, setting: Setting) -> list[Tensor]:
        results = [model.run({"ids": ids}, stream=setting.stream) for ids in self._pieces(setting)]
        model.wait()
        return [torch.from_dlpack(result["logits"]) for result in results]

    def torch_work(self, setting: Setting, rival: Rival) -> timing.Work:
        module = setting.placed(self.module, setting.dtype)
        # Ingot's cache grows while it is timed. This one is as long as that one is on average.
        length = self.prompt.shape[1] + timing.calls(setting.device) // 2
        caches = [cache.normal_() for cache in module.empty_caches(length)]
        ids, position = self._pieces(setting)[1], torch.tensor([length - 1], device=setting.device)
        step = _as_rival(module.step, rival)

        def work() -> object:
            return step(ids, position, caches, is_last=True)

        return timing.captured(work) if rival == "compile_graph" else work

    def ingot_work(self, model: ingot.Model, setting: Setting) -> timing.Work:
        prompt, token, *_ = self._pieces(setting)
        out = {"logits": torch.from_dlpack(model.run({"ids": prompt})["logits"]).clone()}
        stream = setting.stream
        return lambda: model.run({"ids": token}, out=out, stream=stream)

    def needed_bytes(self, setting: Setting) -> int:
        weights = [*self.module.layers.parameters(), *self.module.head.parameters()]
        caches = self.module.empty_caches(self.prompt.shape[1])
        return int(sum(x.numel() for x in weights + caches) * setting.dtype.itemsize)


@dataclass(frozen=True)
class Training:
    """Steps with momentum on one batch, from the host's memory to a loss that the host reads."""

    module: nn.Module
    inputs: Tensor
    labels: Tensor
    rate: float

    def sample(self) -> list[Tensor]:
        return [self.inputs[:2]]

    def export(self, path: Path, precision: str) -> list[str]:
        ingot.export(self.module, path, example_inputs={"x": self.inputs[:2]})
        return [
            "--loss",
            "softmax-cross-entropy",
            "--optimizer",
            "momentum",
            "--precision",
            precision,
        ]

    def torch_work(self, setting: Setting, rival: Rival) -> Callable[[], float]:
        module = setting.placed(self.module, torch.float32)
        optimizer = torch.optim.SGD(module.parameters(), self.rate, momentum=0.9, fused=True)
        sources = [
            x.pin_memory() if setting.device == "cuda" else x for x in (self.inputs, self.labels)
        ]
        inputs, labels = (x.to(setting.device, copy=True) for x in sources)
        if inputs.dim() == 4:
            inputs = inputs.contiguous(memory_format=torch.channels_last)

        def loss_of(inputs: Tensor, labels: Tensor) -> Tensor:
            with torch.autocast(
                setting.device, setting.dtype, setting.dtype != torch.float32, cache_enabled=False
            ):
                return functional.cross_entropy(
                    module(inputs).flatten(end_dim=-2), labels.flatten()
                )

        forward = _as_rival(loss_of, rival)

        def update() -> Tensor:
            optimizer.zero_grad()
            with torch.enable_grad():
                loss = forward(inputs, labels)
                torch.autograd.backward(loss)
            optimizer.step()
            return loss.detach()

        on_device = timing.captured(update) if rival == "compile_graph" else update

        def step() -> float:
            for tensor, source in zip((inputs, labels), sources, strict=True):
                tensor.copy_(source, non_blocking=True)
            return float(on_device())

        return step

    def ingot_work(self, model: ingot.Model, setting: Setting) -> Callable[[], float]:
        del setting
        trainer = ingot.Trainer(model, learning_rate=self.rate, momentum=0.9)
        batch = {"x": self.inputs.numpy(), "label": self.labels.numpy()}
        return lambda: trainer.step(batch).loss

    @staticmethod
    def _losses(step: Callable[[], float]) -> list[Tensor]:
        """The first loss, and how far the others fall from it, which shows the gradients."""
        losses = torch.tensor([step() for _ in range(_CALLS)])
        return [losses[0], losses[0] - losses[1:]]

    def torch_answers(self, setting: Setting) -> list[Tensor]:
        return self._losses(self.torch_work(setting, "eager"))

    def ingot_answers(self, model: ingot.Model, setting: Setting) -> list[Tensor]:
        return self._losses(self.ingot_work(model, setting))

    def needed_bytes(self, setting: Setting) -> int:
        del setting
        return 2 * sum(weight.nbytes for weight in self.module.parameters())
