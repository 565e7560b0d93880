"""Fits with known weights, and the games that they play."""

import json

import numpy as np

import llm_hiring as lh

TALLY = ["stay", "win_stay", "successes", "failures"]
MEAN = [0.8, 0.9, 2.0, -1.5]
DEVIATIONS = np.array([0.6, 0.5, 0.8, 0.7])
COVARIANCE = np.diag(DEVIATIONS**2)
COVARIANCE[2, 3] = COVARIANCE[3, 2] = -0.6 * 0.8 * 0.7


def write_fit(path, terms=TALLY, mean=MEAN, covariance=None, **more):
    """Returns the agent's name."""
    weights = {
        "mean": list(mean),
        "covariance": None if covariance is None else covariance.tolist(),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"terms": terms, "weights": weights, **more}))
    return f"fitted:{path}"


def play(out, agent, **settings):
    usual = {"productivity": "uniform:0.3:0.9", "seats": 4, "groups": 4, "rounds": 20}
    keys = usual | {"replicates": 3, "baselines": "none"} | settings
    return lh.run(lh.Study(agent=agent, **keys), out, report=False, progress=False)


def rows(result, level="pooled", network="all"):
    table = result.table
    return table[(table["level"] == level) & (table["network"] == network)].set_index("term")
