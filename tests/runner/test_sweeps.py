"""Long sweeps of Bayesian games: on threads, resumed, and on a real Dask cluster on loopback."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pandas as pd
import pytest

import llm_hiring
from llm_hiring import RunStopped, Study
from llm_hiring.errors import Halt
from llm_hiring.runner import chunks, execute, executors

SMALL = Study(agent="thompson", network=["social", "regular:3"], rounds=30, replicates=12)
LONG = {"agent": "thompson", "rounds": 1000, "replicates": 400, "record": "summary"}


def play(study, out, **options):
    return llm_hiring.run(study, out, report=False, progress=False, **options)


def assert_same(first, second):
    assert (first.path / "games.csv").read_bytes() == (second.path / "games.csv").read_bytes()
    tables = sorted(path.stem for path in first.path.glob("*.parquet"))
    assert {"curves", "instances", "edges"} <= set(tables)
    for name in tables:
        pd.testing.assert_frame_equal(first.table(name), second.table(name))


def finished_parts(run):
    return len(list(run.glob("parts/*.zip")))


def wait_until(reached):
    deadline = time.monotonic() + 120
    while not reached():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_neither_threads_nor_the_size_of_a_chunk_change_a_result(tmp_path, monkeypatch):
    whole = play(SMALL, tmp_path / "whole", workers=1)
    monkeypatch.setattr(chunks, "_MOST_GAMES", 5)
    assert_same(whole, play(SMALL, tmp_path / "cut", workers=4))


@pytest.mark.parametrize(
    ("engine", "options", "together"),
    [("auto", {}, True), ("moderator", {}, False), ("moderator", {"workers": 2}, True)],
)
def test_moderators_take_turns_unless_threads_are_asked_for(
    tmp_path, monkeypatch, engine, options, together
):
    both = threading.Barrier(2, timeout=60 if together else 0.3)

    def waits_for_the_other(chunk):
        with suppress(threading.BrokenBarrierError):
            both.wait()
        return chunks.packed_tables(chunk)

    monkeypatch.setattr(executors, "usable_cores", lambda: 2)
    monkeypatch.setattr(execute, "packed_tables", waits_for_the_other)
    two_chunks = Study(agent="thompson", productivity="equal", rounds=2, engine=engine)
    play(two_chunks, tmp_path / "run", **options)
    assert both.broken != together


def test_a_resumed_sweep_plays_only_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_MOST_GAMES", 4)
    whole, played = play(SMALL, tmp_path / "whole"), []

    def stops_once(chunk):
        played.append(chunk.name)
        if len(played) == 6:
            raise Halt("Stopped by the test.")
        return chunks.packed_tables(chunk)

    monkeypatch.setattr(execute, "packed_tables", stops_once)
    with pytest.raises(RunStopped):
        play(SMALL, tmp_path / "stopped", workers=1)
    torn = tmp_path / "stopped" / "parts" / f"{played[0]}.zip"
    torn.write_bytes(torn.read_bytes()[:100])

    assert_same(whole, llm_hiring.resume(tmp_path / "stopped", report=False, workers=1))
    planned = [chunk.name for chunk in chunks.chunks_of(SMALL)]
    assert played[6:] == [planned[0], *planned[5:]]


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    return play(Study(**LONG), tmp_path_factory.mktemp("sweep") / "local")


@contextmanager
def process(*arguments):
    with subprocess.Popen([sys.executable, *map(str, arguments)]) as running:
        try:
            yield running
        finally:
            running.kill()


@pytest.mark.slow
def test_a_killed_sweep_resumes_to_the_same_results(tmp_path, long_run, llmhire):
    out = tmp_path / "killed"
    flags = [f"--{name}={value}" for name, value in LONG.items()]
    main = "from llm_hiring.cli import main; main()"
    with process("-c", main, "run", *flags, "--workers=1", "--out", out):
        wait_until(lambda: finished_parts(out) >= 3)
    assert not (out / "games.csv").exists()
    llmhire("resume", out, "--no-report")
    assert_same(long_run, llm_hiring.load(out))


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's process, a client of it, and two workers' processes."""
    distributed = pytest.importorskip("distributed")
    file = tmp_path / "scheduler.json"
    on_loopback = ["--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard"]
    on_loopback += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["distributed.cli.dask_worker", "--no-nanny", "--nthreads=1", *on_loopback]
    with ExitStack() as stack:
        start = stack.enter_context
        scheduler = start(process("-m", "distributed.cli.dask_scheduler", "--port=0", *on_loopback))
        workers = [start(process("-m", *worker, "--local-directory", tmp_path)) for _ in range(2)]
        wait_until(file.exists)
        client = start(distributed.Client(scheduler_file=str(file), set_as_default=False))
        client.wait_for_workers(2, timeout=60)
        yield scheduler, client, workers


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_results(tmp_path, long_run, cluster):
    _, client, workers = cluster
    out, address = tmp_path / "dask", client.scheduler.address
    doomed = next(name for name, pid in client.run(os.getpid).items() if pid == workers[0].pid)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(play, Study(**LONG), out, scheduler=address)
        wait_until(lambda: running.done() or finished_parts(out) >= 4)
        assert client.processing()[doomed], "the worker has to die with work in hand"
        workers[0].send_signal(signal.SIGKILL)
        assert_same(long_run, running.result(timeout=120))
    assert len(client.nthreads()) == 1
    # With one worker left, and with single decisions and random graphs.
    assert_same(play(SMALL, tmp_path / "here"), play(SMALL, tmp_path / "there", scheduler=address))


@pytest.mark.slow
def test_a_cluster_with_other_versions_or_no_scheduler_stops_the_run(
    tmp_path, long_run, cluster, monkeypatch
):
    scheduler, client, _ = cluster
    out, address = tmp_path / "dask", client.scheduler.address
    with monkeypatch.context() as patch:
        patch.setattr(executors, "_versions", lambda: "llmhire 0.0")
        with pytest.raises(RunStopped, match=r"this machine has llmhire 0\.0"):
            play(Study(**LONG), out, scheduler=address)
    assert finished_parts(out) == 0

    client.close()
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 2)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(llm_hiring.resume, out, report=False, scheduler=address)
        wait_until(lambda: running.done() or finished_parts(out) >= 2)
        scheduler.kill()
        with pytest.raises(RunStopped, match="scheduler was lost"):
            running.result(timeout=120)
    assert_same(long_run, llm_hiring.resume(out, report=False))


def test_an_address_that_is_no_schedulers_is_bad_input(llmhire, tmp_path):
    result = llmhire("run", "--agent=thompson", "--scheduler=pigeon://127.0.0.1:1", status=2)
    assert "--scheduler" in result.stderr
    assert not list(tmp_path.iterdir())
