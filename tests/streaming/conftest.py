import pytest

from anonopt.streaming import merging, sorting, sources, verifying


@pytest.fixture(autouse=True)
def spills(tmp_path, monkeypatch):
    """The temporary folder. Stretches are tiny, so that a small table crosses many borders."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(sources, "STRETCH_BYTES", 3_000)
    monkeypatch.setattr(merging, "LEAST_WAITING_ROWS", 100)
    monkeypatch.setattr(verifying, "_LEAST_WAITING_ROWS", 20)
    monkeypatch.setattr(verifying, "BATCH_CELLS", 900)
    monkeypatch.setattr(sorting, "BATCH_CELLS", 900)
    monkeypatch.setattr(sorting, "_BORDER_SAMPLE", 10)
    monkeypatch.setattr(sorting, "MOST_LISTED", 5)
    monkeypatch.setattr(sorting, "MEMORY_SORT_BYTES", 0)
    return folder
