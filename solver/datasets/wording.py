"""A problem with its spelling taken away, and the rule for when two are the same problem."""

import re
import unicodedata
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

_FIGURE = re.compile(r"\[asy\].*?(?:\[/asy\]|\Z)|\\begin\{(asy|tikzpicture)\}.*?(?:\\end\{\1\}|\Z)", re.S)
_INSTRUCTION = re.compile(r"step[ -]by[ -]step|\\boxed\b(?!\{[^}. ])|final answer")
_SENTENCE_END = re.compile(r"(?<=[.?!。])\s|\n")
_DIGIT_GROUP = re.compile(r"(?:,(?:\\!\s?)?|\{,\}|\\,)(?<=\d.)(?=\d{3}\b)|(?:,\\!\s?|\{,\}|\\,)(?=\d{3}\b)")
_BARE_FRACTION = re.compile(r"frac ?(\d)")
_COMMAND = re.compile(r"\\(?:(?:begin|end)\{[a-z*]+\}|[a-z]+|[()\[\]!])")
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")
_RATIO = re.compile(r"(-?)(?:frac)?(-?[0-9.]+)#(?:/?([0-9.]+)#)?")
_LAYOUT = (
    "left right big bigg bigl bigr displaystyle textstyle text textbf textit textrm emph mathrm mathbf "
    "mathit mathbb mathcal mbox operatorname quad qquad limits dots ldots cdots dotsb dotsc boxed"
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


class Wording(NamedTuple):
    text: bytes
    figure: bytes
    numbers: frozenset[str]
    answer: bytes


def wording(text: str, answer: str) -> Wording:
    text = text.lower()
    figure = ""
    if "asy" in text or "tikz" in text:
        figure = "".join(found[0] for found in _FIGURE.finditer(text))
        text = _FIGURE.sub(" ", text)
    plain, numbers = _plain(_without_instructions(text))
    return Wording(plain, "".join(figure.split()).encode(), frozenset(numbers), _answer_key(answer))


def same_problem(one: Wording, other: Wording) -> bool:
    short, long = sorted((one.text, other.text), key=len)
    if one.answer != other.answer:
        # One of the labels may be wrong. But "largest" for "smallest" makes a new problem.
        same_givens = one.numbers == other.numbers and one.figure == other.figure
        return same_givens and (short == long or (len(short) >= _SHORT and short in long))
    if not (one.numbers <= other.numbers or other.numbers <= one.numbers):
        return False
    if len(short) < _SHORT:
        return short == long or (len(one.numbers) > 1 and one.numbers == other.numbers and short in long)
    shared = LCSseq.similarity(short, long)
    return shared >= 0.85 * len(short) and shared >= 0.5 * len(long)


def _without_instructions(text: str) -> str:
    """Drops sentences such as "Let's think step by step", which training files add to every problem."""
    if not ("step" in text or "boxed" in text or "final answer" in text):
        return text
    sentences = _SENTENCE_END.split(text)
    kept = [each for each in sentences if not _INSTRUCTION.search(each) or _NUMBER.search(each)]
    return " ".join(kept).strip() or text


def _plain(text: str) -> tuple[bytes, list[str]]:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    text = _BARE_FRACTION.sub(r"frac{\1}", _DIGIT_GROUP.sub("", text))
    parts = _NUMBER.split(_COMMAND.sub(_respelled, text))
    numbers = parts[1::2]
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
