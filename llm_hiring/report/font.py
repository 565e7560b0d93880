"""A small copy of Matplotlib's font, which makes PDFs quick to save.

Each PDF embeds the glyphs that it uses. Picking them out of the 6,000 in DejaVu Sans takes as
long as drawing the figure, so the common ones are picked out once. The rest come from the original.
"""

import atexit
import shutil
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

ORIGINAL = "DejaVu Sans"
_COPY = "DejaVu Sans for llmhire"
_COMMON = [*range(0x20, 0x7F), *map(ord, "−–…×·±≥≤εΔ")]


@cache
def small_font() -> str:
    """The name by which Matplotlib knows the copy, for as long as this process lasts."""
    from fontTools import subset  # type: ignore[import-untyped]
    from matplotlib.font_manager import FontProperties, fontManager

    regular = FontProperties([ORIGINAL], "normal", "normal", "normal", "normal")
    original = fontManager.findfont(regular)
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(prefix="llmhire-"), True)
    options = subset.Options(layout_features=[], legacy_kern=True, notdef_outline=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=_COMMON)
    with subset.load_font(original, options) as font:
        subsetter.subset(font)
        font.save(copy := str(Path(folder, "regular.ttf")))
    fontManager.ttflist += [
        replace(face, name=_COPY, fname=copy if Path(face.fname).samefile(original) else face.fname)
        for face in fontManager.ttflist
        if face.name == ORIGINAL
    ]
    return _COPY
