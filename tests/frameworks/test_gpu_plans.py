"""The plans for an H100 of real models, as today's exporters write them, keep the audit's rules."""

import pytest

from bench.compiling import cubins, plan_audit
from bench.models.gpu_workloads import WORKLOADS
from tests.cuda import attention_forms

FLOAT_BYTES = {"f32": 4, "f16": 2, "bf16": 2}

PRECISIONS = dict.fromkeys(WORKLOADS, ("f16",)) | {
    "resnet50": ("f16", "f32"),
    "int4-decoder": ("f16", "f32"),
    "graph-network": ("f32",),
    "resnet18-training": ("bf16",),
    "gpt-training": ("bf16",),
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_plan(ingot, name):
    workload = WORKLOADS[name](ingot.folder)
    for precision in PRECISIONS[name]:
        flags = ("--target", "cuda:sm_90", "--precision", precision, "--strict", *workload.flags)
        bundle = ingot.compile(workload.path, *flags)
        kernels = cubins.read_kernels(bundle, ingot.folder)
        plans = [plan_audit.steps_of(bundle, sizes, workload.entry) for sizes in workload.sizes]
        half = FLOAT_BYTES[precision] == 2
        breaches = [
            line for steps in plans for line in plan_audit.check_steps(steps, kernels, half=half)
        ]
        if workload.growth:
            breaches += plan_audit.check_growth(*plans, workload.growth)
        if workload.token_bytes:
            breaches += plan_audit.check_token(
                plans[0], workload.token_bytes[FLOAT_BYTES[precision]]
            )
        assert breaches == []

        # Attention over several queries is cuDNN's, and the real library takes each of its calls.
        last = plans[-1]
        assert all(step["library"] for step in last if half and step["anchor"] == "attention")
        answers = plan_audit.ask_cudnn(bundle, *workload.sizes)
        assert bool(answers) == any(step["library"] == "cudnn" for step in last)
        assert [" ".join(words) for words in answers if words[1] != "planned"] == []
        bundle.unlink()


@pytest.mark.parametrize(
    ("form", "flags"),
    [
        *(pytest.param(form, (), id=name) for name, form in attention_forms.FORWARD.items()),
        *(
            pytest.param(form, ("--loss", "mse"), id=f"gradient, {name}")
            for name, form in attention_forms.BACKWARD.items()
        ),
    ],
)
def test_the_real_cudnn_has_an_engine_for_each_form_of_attention(ingot, form, flags):
    bundle = ingot.compile(form()[0], "--target", "cuda:sm_90", "--precision", "bf16", *flags)
    kinds = {"attention", "attention_gradient"} if flags else {"attention"}
    answers = plan_audit.ask_cudnn(bundle, {"batch": 2})
    assert {(kind, outcome) for kind, outcome, *_ in answers} == {
        (kind, "planned") for kind in kinds
    }
