import os

import pytest

os.environ |= {
    "KERAS_BACKEND": "torch",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
pytest.register_assert_rewrite("tests.frameworks.following")


@pytest.fixture(autouse=True)
def seeded(shared_cache, monkeypatch):
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    monkeypatch.setenv("INGOT_CACHE_DIR", str(shared_cache))
