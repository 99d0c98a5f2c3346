"""What programs may import or name in annotations, and cannot use."""

from typing import Any, NoReturn

from . import _errors
from ._options import SAVE_A_BUNDLE


class _Refusing(type):
    advice: str

    def __call__(cls, *arguments: object, **keywords: object) -> NoReturn:
        raise _errors.NotImplemented(f"Ingot's adapter has no {cls.__name__}; {cls.advice}")

    def __getattr__(cls, name: str) -> Any:
        """Each static method refuses as the constructor does."""
        if name.startswith("_"):
            raise AttributeError(name)
        return cls


class SparseTensor(metaclass=_Refusing):
    advice = "feed a dense tensor"


class LoraAdapter(metaclass=_Refusing):
    advice = "feed the adapter's tensors as inputs"


class AdapterFormat(metaclass=_Refusing):
    advice = "feed the adapter's tensors as inputs"


class ModelCompiler(metaclass=_Refusing):
    advice = SAVE_A_BUNDLE
