"""Makes a small run, and gives its seats made-up answers to a survey."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import llm_hiring
from llm_hiring.runner.loading import load
from llm_hiring.store.tables import SCHEMAS

STRATEGIES = {
    "social": ["I followed the crowd when {} kept winning", "Mostly following the crowd, then {}"],
    "asocial": ["Trial and error, until {} succeeded", "I used trial and error and liked {}"],
}


def played(folder, **settings):
    settings = {"agent": "thompson", "productivity": "equal", "rounds": 12} | settings
    return llm_hiring.run(llm_hiring.Study(**settings), folder, report=False, progress=False)


def with_responses(run, rows):
    """Each row is (game, seat, kind, item, group, answer)."""
    records = [
        dict(zip(("game", "seat", "kind", "item", "group"), where, strict=True))
        | {"text" if isinstance(answer, str) else "value": answer}
        for *where, answer in rows
    ]
    pq.write_table(
        pa.Table.from_pylist(records, SCHEMAS["responses"]), run.path / "responses.parquet"
    )
    return load(run.path)


def surveyed(run, seats=10):
    rng, rows = np.random.default_rng(0), []
    for number, (game, network) in enumerate(run.games[["game", "network"]].to_numpy()):
        for seat in range(seats):
            answers = {
                "age": int(rng.integers(18, 70)),
                "gender": str(rng.choice(["Female", "Male", "Nonbinary"], p=[0.5, 0.4, 0.1])),
                "difficulty": int(rng.integers(1, 6)),
                "strategy": STRATEGIES[network][seat % 2].format(f"Candidate{number}{seat}"),
            }
            rows += [(game, seat, "survey", key, None, value) for key, value in answers.items()]
            hires = rng.multinomial(100, rng.dirichlet([0.05 if network == "social" else 0.4] * 10))
            rows += [
                (game, seat, "allocation", "", f"Candidate{group + 1}", int(hires[group]))
                for group in np.flatnonzero(hires)
            ]
    return with_responses(run, rows)
