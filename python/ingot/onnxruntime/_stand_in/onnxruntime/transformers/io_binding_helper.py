"""Between the names of tensor types and the dtypes of NumPy and PyTorch."""

from typing import Any

from ingot.onnxruntime._elements import BY_TENSOR_TYPE, Element


def _element(ort_type: str) -> Element:
    if ort_type not in BY_TENSOR_TYPE:
        raise ValueError(f"Ingot has no tensors of the type {ort_type}")
    return BY_TENSOR_TYPE[ort_type]


class TypeHelper:
    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return _element(ort_type).dtype.type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch

        return getattr(torch, _element(ort_type).numpy)

    @staticmethod
    def get_io_numpy_type_map(ort_session: Any) -> dict[str, Any]:
        arguments = *ort_session.get_inputs(), *ort_session.get_outputs()
        return {each.name: _element(each.type).dtype.type for each in arguments}
