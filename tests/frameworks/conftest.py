import pytest


@pytest.fixture(autouse=True)
def fresh_compiler_caches(tmp_path, monkeypatch):
    """A cubin that was cached outside these tests would come without its PTX."""
    for name in ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
