"""In games with several kinds of agent, the outcomes of each kind."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llm_hiring.game.measures import entropy_bits
from llm_hiring.game.record import NO_CHOICE
from llm_hiring.results import design, statistics
from llm_hiring.results.decisions import Played, played_games, with_decisions
from llm_hiring.results.design import Cell
from llm_hiring.results.gain import gain
from llm_hiring.store.run import Run


def summarise(run: Run) -> dict[str, Any] | None:
    cells = [cell for cell in design.hiring_cells(run) if len(cell.kinds) > 1]
    if not cells:
        return None
    found: dict[Cell, dict[str, list[list[float]]]] = {cell: defaultdict(list) for cell in cells}
    for game in played_games(run, cells):
        for kind in dict.fromkeys(game.agents):
            found[game.cell][kind].append(_outcomes(game, np.array(game.agents) == kind))
    asocial = dict(design.pairs(cells))
    rows = []
    for cell in cells:
        for kind, games in found[cell].items():
            entropy, reward, missing = np.array(games).T
            row = cell.names() | {"kind": cell.name_of(kind), "games": len(games)}
            row |= {
                "entropy_bits": statistics.mean(entropy, cell.entropy_bounds),
                "reward_per_turn": statistics.mean(reward, (0, 1)),
                "missing": int(missing.sum()),
                "entropy": None,
                "gain": None,
            }
            if cell in asocial and kind in found[asocial[cell]]:
                alone = np.array(found[asocial[cell]][kind]).T
                row["entropy"] = statistics.ols_difference(entropy, alone[0])
                row["gain"] = gain(reward, alone[1])
            rows.append(row)
    kept = set(with_decisions(run, cells))
    return {"kinds": rows, "without_decisions": [cell.label for cell in cells if cell not in kept]}


def _outcomes(game: Played, seats: NDArray[np.bool_]) -> list[float]:
    """The entropy of these seats' hires, their reward per turn, and their missing decisions."""
    choices = game.choices[:, seats]
    hired = choices != NO_CHOICE
    turns = int((game.statuses[:, seats] != "").sum())
    entropy = float(entropy_bits(np.bincount(choices[hired], minlength=1)))
    reward = game.rewards[:, seats][hired].sum() / turns if turns else np.nan
    return [entropy, reward, turns - hired.sum()]
