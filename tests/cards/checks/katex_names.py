"""After a change to KaTeX or math.js, run:

python tests/cards/checks/katex_names.py > cards/checks/katex_names.txt"""

import re
import textwrap
from pathlib import Path

STATIC = Path(__file__).parents[3] / "static"
REWRITTEN = {"displaymath", "eqnarray", "eqnarray*", "multline", "multline*", "tabular"}


def names():
    katex = (STATIC / "vendor/katex/katex.min.js").read_text(encoding="utf-8")
    ours = (STATIC / "kace/math.js").read_text(encoding="utf-8")
    commands = re.findall(r'"\\(\\[a-zA-Z]+)"', katex + ours)
    environments = re.findall(r'"([^"]+)"', "".join(re.findall(r'type:"array",names:\[(.*?)\]', katex)))
    return {*commands, *environments, *REWRITTEN}


if __name__ == "__main__":
    print(textwrap.fill(" ".join(sorted(names())), 110))
