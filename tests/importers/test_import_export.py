import csv

import pandas as pd
import pytest
from import_files import TIDY, imported, refused

import llm_hiring
from llm_hiring import Study
from llm_hiring.importers.importing import import_games
from llm_hiring.results import design

SMALL = {"rounds": 4, "replicates": 2, "seats": 4, "groups": 3, "baselines": "none"}
JOBS = {"Smith": {"pay": 1}, "Miller": {"pay": -1}}
STUDIES = {
    "paper": {"agent": "thompson"},
    "committee": {
        **{"agent": "thompson=2,ucb=1,thompson=1", "labels": "Zed,None,1.0", "holdout": 0.5},
        **{"network": ["ring", "asocial", "regular:2"], "productivity": "equal"},
    },
    "hidden factors": {"agent": "thompson", "prior": ["1,1", "2,1"], "rounds": [3, 4]},
    "all starts": {"agent": "greedy", "start": "all", "productivity": "0.9,0.5,0.1"},
    "firms": {"agent": "ucb", "productivity": "firms", "groups": 4, "start": "free"},
    "toma": {"market": "toma", "seats": 1, "groups": 4, "holdout": [0, 0.5]},
    "watched": {"market": "toma", "seats": 2, "jobs": JOBS, "watch": [False, True]},
}
KEPT = ["game", "replicate", "agent", "network", "productivity", "entropy_bits", "reward"]
KEPT += ["top_share", "decisions", "missing", "rounds", "condition"]


def play(folder, settings, **options):
    study = Study(**SMALL | {"engine": "moderator"} | settings)
    return llm_hiring.run(study, folder / "played", report=False, progress=False, **options)


def there_and_back(llmhire, run, kind, **stated):
    llmhire("export", run.path, "--to", f"first.{kind}")
    back = import_games(f"first.{kind}", f"back-{kind}", **stated)
    llmhire("export", back.path, "--to", f"second.{kind}")
    read = pd.read_parquet if kind == "parquet" else pd.read_csv
    pd.testing.assert_frame_equal(read(f"first.{kind}"), read(f"second.{kind}"))
    pd.testing.assert_frame_equal(back.decisions, run.decisions)
    pd.testing.assert_frame_equal(back.games[KEPT], run.games[KEPT], rtol=1e-12)
    return back


@pytest.mark.parametrize("name", STUDIES)
def test_an_export_imports_back_unchanged(llmhire, tmp_path, name):
    run = play(tmp_path, STUDIES[name])
    for kind in ("csv", "parquet"):
        back = there_and_back(llmhire, run, kind, jobs=STUDIES[name].get("jobs"))
    if "entropy_nats" in run.games:
        assert back.games["entropy_nats"].tolist() == pytest.approx(
            run.games["entropy_nats"].tolist()
        )
    contrasts = [
        {(a.id, b.id) for a, b in design.pairs(design.hiring_conditions(r))} for r in (run, back)
    ]
    assert contrasts[1] == (set() if name == "hidden factors" else contrasts[0])
    if name == "committee":
        assert back.games["graph"][:4].tolist() == run.games["graph"][:4].tolist()
        assert back.games["graph"][4:].isna().all()


def test_replies_that_could_not_be_read_keep_their_status(llmhire, tmp_path, server):
    server.respond = lambda request: "I cannot say."
    settings = {"agent": "llm=1,random=3", "productivity": "equal", "rounds": 1, "reasks": 0}
    run = play(tmp_path, settings, base_url=server.url)
    assert "unreadable" in set(there_and_back(llmhire, run, "csv").decisions["status"])


def test_imported_text_stays_text_in_a_spreadsheet(llmhire, tmp_path):
    risky = TIDY.replace("Red", "=1+1").replace("Green", "@home").replace("asocial", "+x")
    run = imported(tmp_path, risky, "-games.csv")
    back = there_and_back(llmhire, run, "csv")
    llmhire("import", "first.csv", "--column", "game=", status=2)
    assert set(back.decisions["choice"].dropna()) == {"=1+1", "@home", "Blé"}
    assert set(run.games["treatment"].dropna()) == {"+x"}
    for path in (tmp_path / "first.csv", run.path / "games.csv"):
        cells = [cell for row in csv.reader(path.read_text("utf-8").splitlines()) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


def test_jobs_without_a_list_are_no_toma_city(tmp_path):
    rows = "game,round,job,choice,available\n1,1,Smith,Tufa,Tufa|Aima\n1,2,Miller,Aima,\n"
    refused(tmp_path, rows, "the list lacks Miller", jobs={"Smith": {"pay": 1}})
    refused(tmp_path, rows.replace("Tufa|", ""), "round 1, seat 0: the choice is not among")
    run = imported(tmp_path, rows)
    assert run.games["network"].tolist() == ["asocial"]
    assert "entropy_nats" not in run.games
    assert "--jobs FILE" in run.manifest["warnings"][0]
    assert imported(tmp_path, rows, jobs=JOBS).games["entropy_nats"][0] == pytest.approx(0.693147)
