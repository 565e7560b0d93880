"""A local model's decisions a second, what sharing and packing gain, and its conversion's memory.

    python benchmarks/local_speed.py [--model HUB_ID] [--replicates 8] [--sample 24]

The study has the equal market, both networks, 4 seats, 4 groups and 12 rounds: 96 decisions a
replicate, forced to a label. The reply cache is off. Each measurement is a process of its own.

- The study's time is the whole run's, loading the model included.
- The sample is `--sample` calls of the middle round, a table of each network in turn. It is
  answered again in each variant, and its time leaves out loading. Openings are the system
  messages. A larger sample has more prompts and openings to share, and so gains more.
- The conversion goes to a temporary folder, and needs room for a second converted copy.

It needs Linux or macOS.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import platform
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

DESIGN = {
    **{"productivity": "equal", "network": ["social", "asocial"], "baselines": "none"},
    **{"seats": 4, "groups": 4, "rounds": 12, "seed": 0, "chain_of_thought": False},
}
VARIANTS = {
    "As shipped": {},
    "No shared prompts": {"prompts": False},
    "No shared prompts or openings": {"prompts": False, "openings": False},
    "Packed weights": {"packed": True},
}


def apart(work, *arguments, **keywords):
    """CTranslate2 reads its settings once in a process, and peak memory only ever grows."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments, **keywords).result()


def count_passes() -> list[tuple[tuple[str, ...], bool]]:
    """From now on, each pass adds its opening, and whether CTranslate2 was to keep it."""
    import ctranslate2

    passes = []

    class Counted(ctranslate2.Generator):
        def generate_batch(self, prompts, **options):
            passes.append((tuple(options["static_prompt"]), options["cache_static_prompt"]))
            return super().generate_batch(prompts, **options)

    ctranslate2.Generator = Counted
    return passes


def openings_computed(passes: list[tuple[tuple[str, ...], bool]]) -> int:
    return len({one for one, kept in passes if kept}) + sum(not kept for _, kept in passes)


def convert(model: str, folder: str) -> tuple[float, float]:
    """Seconds and peak gigabytes."""
    from llm_hiring.models.local import convert
    from llm_hiring.models.local.architecture import read_architecture
    from llm_hiring.models.local.fetch import locate

    files = locate(model)
    convert.converted_folder = lambda: Path(folder)
    began = time.perf_counter()
    convert.converted(files, read_architecture(files), "int8", "benchmark")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.perf_counter() - began, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def prepare(model: str) -> None:
    from llm_hiring.models.local import LocalModel

    LocalModel(model)


def play(model: str, replicates: int, folder: str) -> tuple[float, int, int, list[dict]]:
    import llm_hiring

    os.environ["LLMHIRE_CACHE_DIR"] = f"{folder}/cache"
    passes = count_passes()
    study = llm_hiring.Study(model=f"local:{model}", replicates=replicates, **DESIGN)
    began = time.perf_counter()
    run = llm_hiring.run(study, f"{folder}/run", cache=False, report=False)
    return time.perf_counter() - began, len(passes), openings_computed(passes), list(run.calls())


def answer(
    model: str, entries: list[dict], prompts=True, openings=True, packed=False
) -> tuple[float, float, int, int, list[str]]:
    from llm_hiring.models.calls import Call, CallId
    from llm_hiring.models.local import LocalModel, backend, engine

    os.environ["CT2_PACKED_GEMM"] = str(int(packed))
    passes = count_passes()
    if not prompts:
        LocalModel._known_of = lambda *_: backend._Known()
    if not openings:
        engine.REMEMBERED_SHARE = 0
    labels = tuple(f"Candidate{number + 1}" for number in range(DESIGN["groups"]))
    calls = [Call(CallId(*map(e.get, CallId._fields)), 0, e["request"], labels) for e in entries]
    loaded = LocalModel(model)

    async def together():
        return await asyncio.gather(*map(loaded.complete, calls))

    began, cpu = time.perf_counter(), time.process_time()
    texts = [reply.text for reply in asyncio.run(together())]
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    return seconds, cpu, len(passes), openings_computed(passes), texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--replicates", type=int, default=8)
    parser.add_argument("--sample", type=int, default=24)
    given = parser.parse_args()
    model = given.model.removeprefix("local:")
    print(f"{model} on {os.cpu_count()} cores, {platform.platform()}", flush=True)

    with TemporaryDirectory() as folder:
        print("Conversion: {:.0f} s, peak {:.2f} GB".format(*apart(convert, model, folder)))
    apart(prepare, model)  # So that the study's time has no conversion in it.
    with TemporaryDirectory() as folder:
        seconds, passes, openings, entries = apart(play, model, given.replicates, folder)
    distinct = len({json.dumps(entry["request"]["messages"]) for entry in entries})
    print(
        f"Study: {len(entries):,} decisions in {seconds:,.0f} s, {len(entries) / seconds:.2f} a "
        f"second; {distinct:,} distinct prompts, {passes:,} passes, {openings:,} openings computed"
    )

    middle = [entry for entry in entries if entry["round"] == DESIGN["rounds"] // 2]
    middle.sort(key=lambda e: (int(e["game"].rpartition("-r")[2]), e["game"], e["seat"]))
    sample, shipped = middle[: given.sample], None
    print(f"\n| {len(sample)} decisions | A second | CPU time | Passes | Openings | Same choices |")
    print("| --- " * 6 + "|")
    for title, switches in VARIANTS.items():
        seconds, cpu, passes, openings, texts = apart(answer, model, sample, **switches)
        shipped = shipped or cpu
        same = sum(text == e["reply"]["text"] for text, e in zip(texts, sample, strict=True))
        cells = f"{len(sample) / seconds:.2f}", f"{cpu / shipped:.2f}×", passes, openings, same
        print(f"| {title} |", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
