"""What a part of the kit holds: its jobs, and their files. This loads neither PyTorch nor NumPy."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Kind = Literal["memory-bound", "kernel", "model", "decoding", "training"]
Purpose = Literal["check", "sanitize", "time"]

# Relative to the part's root, which is laid out as a checkout is.
DATA = Path("data")
RANK_LIBRARIES = Path("dist/lib/ranks")
_FILE = DATA / "plan.json"


@dataclass(frozen=True)
class Job:
    """One case in one precision."""

    case: str
    kind: Kind
    precision: str
    small: bool

    @property
    def name(self) -> str:
        return f"{self.case}-{self.precision}"

    def bundle(self, root: Path) -> Path:
        return root / DATA / f"{self.name}.ingot"

    def weights(self, root: Path) -> Path:
        return root / DATA / f"{self.case}.weights.npz"


@dataclass(frozen=True)
class Plan:
    targets: list[str]
    purpose: Purpose
    jobs: list[Job]

    @property
    def device(self) -> str:
        """As PyTorch names it."""
        return "cuda" if self.targets[0].startswith("cuda") else "cpu"

    def save(self, root: Path) -> None:
        (root / _FILE).write_text(json.dumps(dataclasses.asdict(self), indent=2))

    @staticmethod
    def load(root: Path) -> "Plan":
        fields = json.loads((root / _FILE).read_text())
        return Plan(fields["targets"], fields["purpose"], [Job(**job) for job in fields["jobs"]])
