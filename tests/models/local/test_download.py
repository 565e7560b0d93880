"""Fetching a model, and refusing one that cannot fit, before the long work."""

import hashlib
import logging
import shutil
import socket
from itertools import count
from types import SimpleNamespace

import huggingface_hub as hub
import pytest
from aiohttp import web
from model_server import ModelServer
from tiny_model import Tiny, answer, ask, refusal

from llm_hiring.models.local import LocalModel, convert, fetch, progress, room

COMMIT = "a" * 40
BILLIONS = {"vocab_size": 100_000, "hidden_size": 4096, "intermediate_size": 80_000}
"""With two layers, 2.9 billion parameters."""


@pytest.fixture
def use_hub(tmp_path, models, monkeypatch):
    """Points the hub's client at a loopback address, with an empty download folder."""

    def use(url):
        api = hub.HfApi(url, token=False)
        monkeypatch.setattr(hub, "model_info", api.model_info)
        monkeypatch.setattr(hub, "snapshot_download", api.snapshot_download)
        monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(hub.constants, "HF_HUB_DISABLE_TELEMETRY", True)

    return use


@pytest.fixture
def fetched(folder, use_hub):
    """Serves `folder` as owner/tiny to the hub's real client. Gives the names that it fetches."""
    names = []

    async def about(request):
        siblings = [{"rfilename": path.name} for path in folder.iterdir()]
        return web.json_response({"id": "owner/tiny", "sha": COMMIT, "siblings": siblings})

    async def tree(request):
        def entry(path):
            oid = hashlib.sha1(path.read_bytes()).hexdigest()
            return {"type": "file", "path": path.name, "size": path.stat().st_size, "oid": oid}

        return web.json_response(list(map(entry, folder.iterdir())))

    async def file(request):
        data = (folder / (name := request.match_info["name"])).read_bytes()
        names.extend([name] * (request.method == "GET"))
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha1(data).hexdigest()}"'}
        return web.Response(body=data, headers=headers)

    server = ModelServer()
    server.app.router.add_get("/api/models/owner/tiny/tree/{rest:.*}", tree)
    server.app.router.add_get("/api/models/owner/tiny{rest:.*}", about)
    server.app.router.add_get("/owner/tiny/resolve/{revision}/{name}", file)
    with server:
        use_hub(server.url.removesuffix("/v1"))
        yield names


def test_offline_only_a_whole_earlier_download_serves(use_hub, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        use_hub(f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert "could not be downloaded" in refusal("owner/tiny")
        repository = tmp_path / "hub" / "models--owner--tiny"
        tiny = Tiny(repository / "snapshots" / COMMIT)
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(COMMIT)
        assert answer(LocalModel("owner/tiny"), ask())[0].model == "owner/tiny"
        (tiny.folder / "model.safetensors").unlink()
        assert "could not be downloaded" in refusal("owner/tiny")


def test_an_unknown_id(fetched):
    assert "(HTTP 404). Check the id" in refusal("owner/absent")


def test_shards_are_fetched(folder, fetched):
    tiny = Tiny(folder, shards=2)
    assert LocalModel("owner/tiny").endpoint == tiny.load("int8").endpoint


def test_each_byte_of_the_weights_is_counted_once(folder, fetched, monkeypatch):
    Tiny(folder, shards=3)
    bars, amounts = fetch._bar, []
    monkeypatch.setattr(fetch, "_bar", lambda _: amounts.clear() or bars(amounts.append))
    fetch.locate("owner/tiny")
    assert sum(amounts) == sum(path.stat().st_size for path in folder.glob("*.safetensors"))


def test_outside_a_terminal_progress_comes_as_lines(folder, fetched, monkeypatch, caplog):
    Tiny(folder, dtype="BF16")
    monkeypatch.setattr(progress, "monotonic", count(step=10).__next__)
    with caplog.at_level(logging.INFO, "llm_hiring"):
        LocalModel("owner/tiny")
    lines = [r.message for r in caplog.records if r.name.startswith("llm_hiring")]
    assert lines[0].startswith("Downloading owner/tiny once")
    assert [line for line in lines if line.startswith("Downloading")][-1].endswith(": 100%")
    converting = [line for line in lines if line.startswith("Converting")]
    assert len(set(converting)) > 5
    assert converting[-1] == "Converting owner/tiny: 100%"


def test_the_size_is_said_before_the_weights_are_fetched(folder, fetched, monkeypatch, caplog):
    Tiny(folder, **BILLIONS)
    monkeypatch.setattr(room, "memory", lambda: (10**10, 10**9))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**10))
    said = {}
    monkeypatch.setattr(fetch.log, "info", lambda text, *v: said.update({text % v: fetched[:]}))
    with pytest.raises(fetch.ModelUnavailable, match="do not match"):
        LocalModel("owner/tiny")
    ((line, so_far),) = said.items()
    assert "about 5.8 GB, and 2.9 GB more on disk" in line
    assert "model.safetensors" in set(fetched) - set(so_far)
    assert "needs about 3.9 GB of memory, and 1.0 GB is free" in caplog.text


@pytest.mark.parametrize(
    ("variant", "memory", "disk", "cause"),
    [
        ({"model_type": "gpt2"}, 10, 10, "model_type = 'gpt2'"),
        ({"template": None}, 10, 10, "no chat template"),
        (BILLIONS, 3, 10, "needs about 3.9 GB of memory, and this process can have 3.0 GB"),
        (BILLIONS, 10, 8, "needs 8.7 GB on the disk"),
    ],
)
def test_refusals_come_before_the_weights(
    folder, fetched, monkeypatch, variant, memory, disk, cause
):
    Tiny(folder, **variant)
    monkeypatch.setattr(room, "memory", lambda: (memory * 10**9,) * 2)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk * 10**9))
    assert cause in refusal("owner/tiny")
    assert "config.json" in fetched
    assert "model.safetensors" not in fetched


@pytest.mark.parametrize(("memory", "disk", "cause"), [(3, 9, "of memory"), (9, 2, "on the disk")])
def test_a_folder_that_cannot_fit_is_not_converted(folder, monkeypatch, memory, disk, cause):
    Tiny(folder, **BILLIONS)
    monkeypatch.setattr(room, "memory", lambda: (memory * 10**9,) * 2)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk * 10**9))
    monkeypatch.setattr(convert, "find_tensors", lambda _: pytest.fail("the conversion began"))
    assert cause in refusal(folder)


@pytest.mark.parametrize(("limit", "limited"), [("1000000\n", True), ("max\n", False)])
def test_a_container_s_limit_counts(tmp_path, monkeypatch, limit, limited):
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(room, "_CONTAINER_LIMITS", (tmp_path / "memory.max", tmp_path / "absent"))
    assert (room.memory() == (10**6, 10**6)) == limited
