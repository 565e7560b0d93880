"""Finds a top-level folder that ships with the package, in a wheel or in a checkout."""

from pathlib import Path


def shipped(folder: str) -> Path:
    package = Path(__file__).parent
    inside = package / "_shipped" / folder
    return inside if inside.is_dir() else package.parent / folder
