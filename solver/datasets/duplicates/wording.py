"""A problem with its spelling taken away, and the rule for when two are the same problem."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from solver.engine.mathtext import FIGURE

_INSTRUCTION = re.compile(r"step[ -]by[ -]step|\\boxed\b(?!\{[^}. ])|final answer")
_SENTENCE_END = re.compile(r"(?<=[.?!。])\s|\n|(?=let.s think)")
_DIGIT_GROUP = re.compile(r"(?:,(?<=\d,)(?:\\!\s?)?|\{,\}|\\,)(?=\d{3}\b)")
_BARE_FRACTION = re.compile(r"frac ?(\d)")
_COMMAND = re.compile(r"\\(?:(?:begin|end)\{[a-z*]+\}|[a-z]+|[()\[\]!])")
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?|\.(?<![\w.)}]\.)[0-9]+)")
_RATIO = re.compile(r"(-?)(?:frac)?(-?[0-9]*\.?[0-9]+)#(?:/?([0-9]*\.?[0-9]+)#)?")
_LAYOUT = (
    "left right big bigg bigl bigr displaystyle textstyle text textbf textit textrm emph mathrm mathbf "
    "allowbreak mathit mathbb mathcal mbox operatorname quad qquad limits dots ldots cdots dotsb dotsc "
    "dotsm boxed"
)
_SPELLINGS = {
    **dict.fromkeys([*_LAYOUT.split(), *"()[]!"], ""),
    **{"dfrac": "frac", "tfrac": "frac", "cfrac": "frac", "dbinom": "binom", "tbinom": "binom"},
    **{"leq": "le", "leqslant": "le", "geq": "ge", "geqslant": "ge", "neq": "ne", "lt": "<", "gt": ">"},
    **{"cdot": "*", "times": "*", "div": "/", "bar": "overline", "lvert": "|", "rvert": "|", "mid": "|"},
}
_SIGNS = str.maketrans(
    {"≤": "le", "≥": "ge", "≠": "ne", "×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", "π": "pi"}
    | {"√": "sqrt", "°": "^circ", "∠": "angle", "△": "triangle", "’": "", "“": "", "”": "", "。": ""}
)
_PUNCTUATION = b" \t\r\n\f\v$\\{}.,;:?'\"`~&"
_SHORT = 40
_LONG = 150
RUN = 5


class Wording(NamedTuple):
    text: bytes
    figure: bytes
    instructions: bytes
    numbers: tuple[str, ...]
    answer: bytes


def wording(text: str, answer: str) -> Wording:
    text = text.lower()
    figure = ""
    if "asy" in text or "tikz" in text:
        figure = "".join(found[0] for found in FIGURE.finditer(text))
        text = FIGURE.sub(" ", text)
    text, instructions = _split_instructions(text)
    plain, numbers = _plain(text)
    return Wording(
        plain,
        "".join(figure.split()).encode(),
        instructions.encode(),
        tuple(sorted(numbers)),
        _answer_key(answer),
    )


def same_problem(one: Wording, other: Wording) -> bool:
    short, long = sorted((one, other), key=lambda each: len(each.text))
    size, same_numbers = len(short.text), one.numbers == other.numbers
    if one.answer != other.answer:
        # One of the labels may be wrong. But "largest" for "smallest" makes a new problem.
        rival_instructions = len({one.instructions, other.instructions} - {b""}) > 1
        same_givens = same_numbers and one.figure == other.figure and not rival_instructions
        return same_givens and size >= _SHORT and short.text in long.text
    if short.text in long.text:
        return size >= _SHORT or size == len(long.text) or (same_numbers and size >= _SHORT / 4)
    if size < _SHORT / 2 or (not same_numbers and not _among(short.numbers, long.numbers)):
        return False
    shared = LCSseq.similarity(short.text, long.text)
    if not same_numbers:
        if size > _LONG and _shared_runs(short.text, long.text) >= 0.9:
            return True
        return shared >= (0.9 if size > _LONG else 0.97) * size and shared >= 0.6 * len(long.text)
    # The more numbers two problems share, the less of their wording they need to.
    needed = 0.85 if len(one.numbers) < 4 else 0.78
    alike = shared >= needed * size or _shared_runs(short.text, long.text) >= needed - 0.15
    return alike and (shared >= 0.4 * len(long.text) or size > _LONG)


def _among(few: tuple[str, ...], many: tuple[str, ...]) -> bool:
    few, many = sorted((few, many), key=len)
    return Counter(few) <= Counter(many)


def _shared_runs(short: bytes, long: bytes) -> float:
    """The share of the short text's runs that the long one has anywhere, so clauses may change places."""
    runs = [{text[start : start + RUN] for start in range(len(text) - RUN + 1)} for text in (short, long)]
    return len(runs[0] & runs[1]) / len(runs[0])


def _split_instructions(text: str) -> tuple[str, str]:
    """Sets aside sentences such as "Let's think step by step", which training files add to every problem."""
    if not ("step" in text or "boxed" in text or "final answer" in text):
        return text, ""
    sentences = _SENTENCE_END.split(text)
    aside = dict.fromkeys(
        each for each in sentences if _INSTRUCTION.search(each) and not _NUMBER.search(each)
    )
    kept = " ".join(each for each in sentences if each not in aside)
    return (kept, "".join(" ".join(aside).split())) if kept.strip() else (text, "")


def _plain(text: str) -> tuple[bytes, list[str]]:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    text = _BARE_FRACTION.sub(r"frac{\1}", _DIGIT_GROUP.sub("", text))
    parts = _NUMBER.split(_COMMAND.sub(_respelled, text))
    numbers = [
        number.strip("0").removesuffix(".") or "0" if "." in number else number for number in parts[1::2]
    ]
    # Marks keep 1.5 and "1, 5" apart from 15 once the punctuation is gone.
    parts[1::2] = [number.replace(".", "·") + "#" for number in numbers]
    return "".join(parts).encode().translate(None, _PUNCTUATION), numbers


def _respelled(command: re.Match[str]) -> str:
    name = command[0][1:]
    return " " if name.endswith("}") else _SPELLINGS.get(name, name)


def _answer_key(answer: str) -> bytes:
    """Equal for the usual spellings of one answer. Unlike the grader's verdict, it can be hashed."""
    if answer.isascii() and answer.isdigit():
        return answer.lstrip("0").encode()
    plain = _plain(answer.lower())[0].rpartition(b"=")[2].removesuffix(b"^circ")
    if ratio := _RATIO.fullmatch(plain.decode().replace("·", ".")):
        sign, top, bottom = ratio.groups()
        value = float(top) / (float(bottom or 1) or 1)
        return f"{-value if sign else value:.15g}".lstrip("0").encode()
    return plain
