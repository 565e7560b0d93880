"""Small made-up files in each format that `llmhire import` reads."""

import csv
import io
import json

import pandas as pd
import pytest

from llm_hiring import InputError
from llm_hiring.importers.importing import import_games

# By hand: the social game hires 4 Red and 1 Blé, and misses a turn; the asocial one 2 of each of 3.
TIDY = """\
condition,game,round,player,choice,reward
social,1,0,ann,Red,1
social,1,0,bob,Blé,0
social,1,1,ann,Red,1
social,1,1,bob,,
social,1,2,ann,Red,0
social,1,2,bob,Red,1
asocial,1,0,cyd,Red,1
asocial,1,0,dee,Blé,1
asocial,1,1,cyd,Green,0
asocial,1,1,dee,Blé,1
asocial,1,2,cyd,Red,1
asocial,1,2,dee,Green,1
"""
RESULTS = [["social", 0.721928, 3, 5, 1], ["asocial", 1.584963, 5, 6, 0]]


def tidy():
    return pd.read_csv(io.StringIO(TIDY), dtype=str, keep_default_na=False)


def results(run):
    columns = ["network", "entropy_bits", "reward", "decisions", "missing"]
    return run.games[columns].round(6).to_numpy().tolist()


def imported(folder, content, file="games.csv", **stated):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    path = folder / file
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return import_games(path, folder / f"run{len(list(folder.iterdir()))}", **stated)


def refused(folder, content, message, **stated):
    with pytest.raises(InputError, match=message):
        imported(folder, content, **stated)
    assert not list(folder.glob("run*"))


def everything_in(run):
    tables = [pd.read_parquet(path).to_csv() for path in run.path.glob("*.parquet")]
    return "".join([*tables, *((run.path / f).read_text() for f in ("games.csv", "manifest.json"))])


def empirica_tables(game="G1", treatment=None):
    """The social game of `TIDY`, in no order, beside a game and a player that never started."""
    treatment = json.dumps(treatment or {"chatEnabled": True, "playerCount": 2})
    survey = {"age": "31", "email": "ann@example.org", "strategy": "Stay with Red"}
    kinds = [("false", ""), ("true", "true"), ("true", "false"), ("true", "false"), ("", "")]
    turns = {(int(r.round) + 1, r.player): (r.choice, r.reward) for r in tidy()[:6].itertuples()}
    tables = {
        "game.csv": [("id", "treatment"), (game, treatment), (f"{game}-idle", treatment)],
        "round.csv": [("id", "gameID", "index", "flag", "isTutorial")]
        + [(f"R{9 - i}", game, i, *kinds[i]) for i in (3, 0, 4, 1, 2)],
        "playerRound.csv": [("id", "gameID", "playerID", "roundID", "decision", "score")]
        + [
            (f"X{i}{p}", game, p, f"R{9 - i}", *turns.get((i, p), ("", "")))
            for i in (2, 4, 0, 3, 1)
            for p in ("bob", "ann")
        ],
        "player.csv": [
            ("id", "participantIdentifier", "urlParams", "groupAllocations", "exitSurvey"),
            ("bob", "PROLIFIC-B", '{"pid": "PROLIFIC-B"}', "", ""),
            ("ann", "PROLIFIC-A", "{}", '{"Red": 70, "Green": 30}', json.dumps(survey)),
            ("eve", "PROLIFIC-E", "{}", "", ""),
        ],
    }
    texts = {}
    for name, rows in tables.items():
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
        texts[name] = text.getvalue()
    return texts


def otree():
    rows = tidy()
    person = rows["player"].map({"ann": 1, "bob": 2, "cyd": 3, "dee": 4})
    return pd.DataFrame(
        {
            "participant.id_in_session": person,
            "participant.code": "code-" + rows["player"],
            "participant.label": "PROLIFIC-" + rows["player"],
            "participant.visited": 1,
            "participant.payoff": 12,
            "player.id_in_group": (person - 1) % 2 + 1,
            "player.payoff": rows["reward"].replace("", "0") + ".0",
            "player.choice": rows["choice"],
            "group.id_in_subsession": (person + 1) // 2,
            "group.treatment": rows["condition"],
            "subsession.round_number": rows["round"].astype(int) + 1,
            "session.code": "s7kq",
            "session.is_demo": 0,
        }
    )


def log():
    def reply(agent, choice, reward, text):
        return {"agent": f"Agent{agent}", "choice": choice, "reward": reward, "response": text}

    replies = [reply(2, 3, 0, "A3."), reply(1, 1, 1, "It paid. <Answer>A1</Answer>")]
    return {
        "results": [
            {"round": 0, "choices": [0, 1], "rewards": [1, 1], "responses": []},
            {"round": 1, "choices": [0, 2], "rewards": [1, 0], "responses": replies},
        ]
    }
