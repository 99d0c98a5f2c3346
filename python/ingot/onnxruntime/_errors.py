"""ONNX Runtime's exceptions. Each is also one of Ingot's."""

from .._errors import BadInputError, Error, FailedError


class Fail(FailedError):
    """The work failed, or `RunOptions.terminate` stopped it."""


class InvalidArgument(BadInputError):
    """An input, the name of an output or an option is wrong."""


class NoSuchFile(BadInputError):
    """The model's file cannot be read."""


class InvalidProtobuf(BadInputError):
    """The file is not an ONNX model."""


class InvalidGraph(BadInputError):
    """The compiler refuses the model."""


class NotImplemented(BadInputError):
    """ONNX Runtime has this feature, and the adapter does not."""


# Programs catch these too. The adapter never raises them.
class DeviceReset(FailedError): ...


class EngineError(FailedError): ...


class EPFail(FailedError): ...


class ModelLoadCanceled(FailedError): ...


class ModelLoaded(FailedError): ...


class ModelRequiresCompilation(FailedError): ...


class NoModel(FailedError): ...


class NotFound(FailedError): ...


class RuntimeException(FailedError): ...


def translated(error: Error, for_bad_input: type[BadInputError]) -> Error:
    if type(error).__module__ == __name__:
        return error
    message = str(error).replace("op_library=", "SessionOptions.add_op_library")
    return (for_bad_input if isinstance(error, BadInputError) else Fail)(message)
