"""A fifth of the calls go wrong and the process is killed again and again. Nothing changes."""

import asyncio
import hashlib
import json
import os
import random
import signal
from pathlib import Path

import pytest
from hosted_runs import (
    CANARY,
    WIRE,
    Dropped,
    command,
    decisions,
    error,
    files_holding,
    journal,
    manifest,
    response,
    resume,
    start,
    wait_until,
)
from model_server import ModelServer, completion, from_the_table

STUDY = {"network": ["social", "asocial"], "replicates": 3, "seats": 5, "rounds": 20}
CONCURRENCY = 12
STOPS = ("SIGKILL", "SIGKILL", "SIGINT", "SIGKILL", "SIGKILL")
FAULTS = [
    error(429, f"Slow down, {CANARY}", {"retry-after-ms": "20"}, code="rate_limit_exceeded"),
    error(500, f"Failed for {CANARY}"),
    {"status": 502, "raw": "<html>Bad gateway</html>"},
    {"raw": '{"choices": [{"message": {"content": "<Answer>Candidate1</Answer>'},
    *map(WIRE.get, ("error inside a 200", "no choices", "blank body")),
    None,
]


def model(body):
    """Some replies are unreadable or refused, as the request alone decides."""
    luck = hashlib.sha256(json.dumps(body["messages"]).encode()).digest()[0]
    if luck < 5:
        return completion(body, "") | WIRE["content filter"]["body"]
    return "Hard to say." if luck < 30 else from_the_table(body)


class Chaos:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.faults = self.replies = 0

    async def __call__(self, body):
        await asyncio.sleep(self.rng.uniform(0, 0.02))
        if self.rng.random() >= 0.2:
            self.replies += 1
            return model(body)
        self.faults += 1
        fault = self.rng.choice(FAULTS)
        return response(**fault) if fault else Dropped()


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_chaos_ends_with_the_decisions_of_a_calm_run(llmhire, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", CANARY)
    with ModelServer(model) as calm:
        llmhire(*command(calm, out="calm", yes=True, **STUDY))
    calls = len(calm.requests)

    server.respond = chaos = Chaos(seed=0)
    rng, outputs = random.Random(1), []
    attempt = command(server, yes=True, concurrency=CONCURRENCY, patience=2, max_cost=50, **STUDY)
    for name in STOPS:
        process, goal = start(*attempt), chaos.replies + rng.randrange(calls // 12, calls // 7)
        wait_until(lambda goal=goal: chaos.replies >= goal, process)
        process.send_signal(getattr(signal, name))
        outputs.append(process.communicate()[0])
        assert manifest()["status"] != "complete"
        with Path("run", "calls.jsonl").open("ab") as file:
            file.write(b'{"game":"torn' * rng.randrange(2))
        attempt = resume()
    outputs.append(llmhire("resume", "run").output)

    assert chaos.faults > calls / 6
    assert decisions().equals(decisions("calm"))
    assert {"tagged", "content_filter"} <= set(decisions()["status"])
    assert any(entry["attempt"] for entry in journal())
    assert len(journal()) == calls
    assert calls <= chaos.replies <= calls + STOPS.count("SIGKILL") * CONCURRENCY
    for total in ("replies", "prompt_tokens", "completion_tokens", "cost"):
        assert manifest()["calls"][total] == pytest.approx(manifest("calm")["calls"][total])
    assert not any(CANARY in output or "Traceback" in output for output in outputs)
    assert not files_holding(CANARY, "run", os.environ["LLMHIRE_CACHE_DIR"])
