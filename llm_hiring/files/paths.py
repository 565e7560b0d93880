"""Paths as users type them."""

import os
from pathlib import Path


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. A name such as `~draft`, which is no user's, stays a name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for that name)
