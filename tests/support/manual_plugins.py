"""The plug-ins of docs/extending.md, as one file."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text("utf-8")
*EXAMPLES, CHECKS = re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
SOURCE = "\n\n".join(EXAMPLES)
