"""Writes a table that comes in pieces as one CSV or Parquet file."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from llm_hiring.errors import InputError
from llm_hiring.files.atomic import replacing
from llm_hiring.files.formulas import escaped
from llm_hiring.store.manifest import FILE
from llm_hiring.store.tables import SCHEMAS

_OWN_FILES = ("games.csv", "diagnostics.csv", *(f"{name}.parquet" for name in SCHEMAS))


def check_target(to: Path) -> None:
    if to.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--to: {to} must end in .csv or .parquet.")
    if to.name.lower() in _OWN_FILES and (to.parent / FILE).exists():
        raise InputError(f"--to: {to} belongs to a run. Name another file.")


def write_frames(frames: Iterable[pd.DataFrame], to: Path, *, partial: bool = False) -> int:
    """Returns the number of rows. There must be a piece, and all must have the same types."""
    check_target(to)
    pieces = (frame.assign(partial=True) if partial else frame for frame in frames)
    first, rows = next(pieces), 0
    try:
        to.parent.mkdir(parents=True, exist_ok=True)
        with replacing(to) as scratch:
            if to.suffix.lower() == ".csv":
                for piece in chain([first], pieces):
                    _as_text(piece).to_csv(scratch, index=False, header=piece is first, mode="a")
                    rows += len(piece)
            else:
                schema = pa.Schema.from_pandas(first, preserve_index=False)
                with pq.ParquetWriter(scratch, schema, compression="zstd") as writer:
                    for piece in chain([first], pieces):
                        writer.write_table(pa.Table.from_pandas(piece, schema, False))
                        rows += len(piece)
    except OSError as error:
        raise InputError(f"--to: cannot write {to}: {error.strerror or error}.") from None
    return rows


def _as_text(rows: pd.DataFrame) -> pd.DataFrame:
    texts = [name for name in rows.columns if rows[name].dtype == "str"]
    return rows.assign(**{n: pd.array(escaped(pa.array(rows[n])), dtype="str") for n in texts})
