import pytest

from tests.support.command import Ingot


@pytest.fixture(scope="module")
def compile_as(tmp_path_factory, shared_cache):
    """Gives a bundle whose stem is `name`, for the servers that a module's tests share."""
    ingot = Ingot(tmp_path_factory.mktemp("bundles"))
    ingot.environment |= {"INGOT_CACHE_DIR": str(shared_cache), "INGOT_JOBS": "1"}

    def compile_as(name, model, *flags):
        """`model` may also be a function that writes a folder."""
        source = model(ingot.new_path("")) if callable(model) else model
        return ingot.compile(source, *flags).rename(ingot.folder / f"{name}.ingot")

    return compile_as
