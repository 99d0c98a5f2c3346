"""A model that `ingot` compiles for CUDA, and runs on the mocks with its kernels emulated."""

from tests.cuda import mocks
from tests.cuda.emulation.build import build


class EmulatedBundle:
    def __init__(self, ingot, model, *flags, architecture=90):
        self._ingot = ingot
        self._architecture = architecture
        self.sources = ingot.new_path("")
        target = ("--target", f"cuda:sm_{architecture}")
        self.path = ingot.compile(model, *target, "--dump-ir", self.sources, *flags)
        self._kernels = build(self.sources, ingot.new_path(".so"))

    def install(self, libraries):
        self._ingot.environment |= mocks.environment(
            self._ingot.folder,
            kernels=[self._kernels],
            gpus=[self._architecture],
            cublas=13 if libraries else None,
            cudnn=libraries,
        )

    def run(self, inputs, libraries=True):
        self.install(libraries)
        return self._ingot.run(self.path, inputs)

    def refusal(self, inputs):
        self.install(libraries=True)
        return self._ingot.run_refusal(self.path, inputs)

    def work(self):
        """What the last run did: the name of a library, or "kernel", for each step."""
        events = [event.split() for event in mocks.events(self._ingot.environment)]
        return [
            "kernel" if verb == "launch" else rest[0].lower()
            for verb, *rest in events
            if verb in ("launch", "call")
        ]
