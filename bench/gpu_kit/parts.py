"""The parts of the kit, in the order in which they are worth running."""

from bench.gpu_kit import cases
from bench.gpu_kit.plan import Job, Plan, Purpose
from bench.models import zoo

_QUICK_CASES = ("layer-norm", "scatter", "dynamic-sizes", "unet", "decoding", "gpt-training")


def _jobs(names: tuple[str, ...], *precisions: str, small: bool = False) -> list[Job]:
    return [Job(name, cases.KINDS[name], each, small) for name in names for each in precisions]


def _named(*kinds: str) -> tuple[str, ...]:
    return tuple(name for name, kind in cases.KINDS.items() if kind in kinds)


def _large(*, small: bool) -> list[Job]:
    inference = _jobs(("decoding", "unet"), "f16", small=small)
    return inference + _jobs(_named("training"), "bf16", small=small)


def _parts() -> dict[str, tuple[Purpose, list[Job]]]:
    kernels = _named("memory-bound", "kernel")
    others = _jobs(("resnet50",), "tf32") + _jobs(("minilm",), "bf16")
    others += _jobs(_named("training"), "f32", small=True)
    return {
        "checks": (
            "check",
            _jobs(zoo.MODELS + kernels, "f32", "f16") + _jobs(("decoding", "unet"), "f16") + others,
        ),
        "sanitizer": ("sanitize", _jobs(kernels, "f16", small=True) + _large(small=True)),
        "models": ("time", _jobs(zoo.MODELS, "f16")),
        "large": ("time", _large(small=False)),
        "kernels": ("time", _jobs(kernels, "f32", "f16")),
        "models-f32": ("time", _jobs(zoo.MODELS, "f32")),
    }


NAMES = tuple(_parts())


def plan(name: str, targets: list[str], *, quick: bool) -> Plan:
    """A quick plan has the same purpose, and one small job of each kind."""
    purpose, jobs = _parts()[name]
    return Plan(targets, purpose, _jobs(_QUICK_CASES, "f32", small=True) if quick else jobs)
