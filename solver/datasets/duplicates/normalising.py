"""Normalises problem text (case, spacing, punctuation, LaTeX), and decides if two problems are duplicates."""

import re
import unicodedata
from collections import Counter
from collections.abc import Set
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from solver.datasets.duplicates.boilerplate import without_shared
from solver.engine.answers.lettered_options import LETTERS, options_in, with_options
from solver.engine.mathtext import FIGURE

_INSTRUCTION = re.compile(r"step[ -]by[ -]step|\\boxed\b(?!\{[^}. ])|final answer")
_SENTENCE_END = re.compile(r"(?<=[.?!。])\s|\n|(?=let.s think)")
_DIGIT_GROUP = re.compile(r"(?:,(?<=\d,)(?:\\!\s?)?|\{,\}|\\,)(?=\d{3}\b)")
_BARE_FRACTION = re.compile(r"frac ?(\d)")
_COMMAND = re.compile(r"\\(?:(?:begin|end)\{[a-z*]+\}|[a-z]+|[()\[\]!])")
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?|\.(?<![\w.)}]\.)[0-9]+)")
_RATIO = re.compile(r"(-?)(?:frac)?(-?[0-9]*\.?[0-9]+)#(?:/?([0-9]*\.?[0-9]+)#)?")
_LAYOUT_COMMANDS = (
    "left right big bigg bigl bigr displaystyle textstyle text textbf textit textrm emph mathrm mathbf "
    "allowbreak mathit mathbb mathcal mbox operatorname quad qquad limits dots ldots cdots dotsb dotsc "
    "dotsm boxed"
)
_COMMAND_REPLACEMENTS = {
    **dict.fromkeys([*_LAYOUT_COMMANDS.split(), *"()[]!"], ""),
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
SHINGLE_SIZE = 5


class NormalisedProblem(NamedTuple):
    """The parts of a problem that duplicate detection compares."""

    text: bytes
    figure: bytes
    instructions: bytes
    numbers: tuple[str, ...]
    answer: bytes
    whole: bytes
    """Everything in the text, whatever other problems share. Stored hashes depend on it."""
    options: frozenset[bytes] = frozenset()


def normalise_problem(text: str, answer: str, boilerplate: Set[str] = frozenset()) -> NormalisedProblem:
    """Sets aside the sentences in `boilerplate`, and the order and letters of options."""
    entire = _normalise(text.lower(), answer)
    question, options = _question_and_options(text)
    own, shared = without_shared(question.lower(), boilerplate)
    if not (options or shared):
        return entire
    answer = dict(zip(LETTERS, options, strict=False)).get(answer, answer)
    options = sorted(option.lower() for option in options)
    part = _normalise("\n".join([own, *options]), answer)
    return part._replace(
        instructions=part.instructions + "".join(shared.split()).encode(),
        whole=entire.whole,
        options=frozenset(_normalise_text(option)[0] for option in options),
    )


def _question_and_options(text: str) -> tuple[str, list[str]]:
    options = options_in(text) if "\n\nA. " in text else []
    written = with_options("", options)
    return (text.removesuffix(written), options) if options and text.endswith(written) else (text, [])


def _normalise(text: str, answer: str) -> NormalisedProblem:
    figure = ""
    if "asy" in text or "tikz" in text:
        figure = "".join(found[0] for found in FIGURE.finditer(text))
        text = FIGURE.sub(" ", text)
    text, instructions = _split_instructions(text)
    plain, numbers = _normalise_text(text)
    parts = (plain, "".join(figure.split()).encode(), instructions.encode())
    return NormalisedProblem(*parts, tuple(sorted(numbers)), _answer_key(answer), b"".join(parts))


def same_problem(one: NormalisedProblem, other: NormalisedProblem) -> bool:
    if len(one.options & other.options) < min(len(one.options), len(other.options)) / 2:
        return False
    short, long = sorted((one, other), key=lambda each: len(each.text))
    size, same_numbers = len(short.text), one.numbers == other.numbers
    if one.answer != other.answer:
        # One of the answers may be wrong, so this can still be a duplicate. The texts must then match
        # exactly, because one changed word ("largest" for "smallest") makes a different problem.
        different_instructions = len({one.instructions, other.instructions} - {b""}) > 1
        same_data = same_numbers and one.figure == other.figure and not different_instructions
        return same_data and size >= _SHORT and short.text in long.text
    if short.text in long.text:
        return size >= _SHORT or size == len(long.text) or (same_numbers and size >= _SHORT / 4)
    if size < _SHORT / 2 or (not same_numbers and not _one_contains_other(short.numbers, long.numbers)):
        return False
    shared = LCSseq.similarity(short.text, long.text)
    if not same_numbers:
        if size > _LONG and _shingle_overlap(short.text, long.text) >= 0.9:
            return True
        return shared >= (0.9 if size > _LONG else 0.97) * size and shared >= 0.6 * len(long.text)
    # Problems that share many numbers, or a few and their instructions, need less text in common.
    same_template = one.instructions == other.instructions != b"" and len(set(one.numbers)) > 1
    needed = 0.78 if len(one.numbers) >= 4 or same_template else 0.85
    alike = shared >= needed * size or _shingle_overlap(short.text, long.text) >= needed - 0.15
    return alike and (shared >= 0.4 * len(long.text) or size > _LONG)


def _one_contains_other(few: tuple[str, ...], many: tuple[str, ...]) -> bool:
    few, many = sorted((few, many), key=len)
    return Counter(few) <= Counter(many)


def _shingle_overlap(short: bytes, long: bytes) -> float:
    """The fraction of the short text's shingles (byte n-grams) found in the long one, in any order."""
    shingles = [
        {text[start : start + SHINGLE_SIZE] for start in range(len(text) - SHINGLE_SIZE + 1)}
        for text in (short, long)
    ]
    return len(shingles[0] & shingles[1]) / len(shingles[0])


def _split_instructions(text: str) -> tuple[str, str]:
    """Separates the problem from boilerplate instructions, such as "Let's think step by step"."""
    if not ("step" in text or "boxed" in text or "final answer" in text):
        return text, ""
    sentences = _SENTENCE_END.split(text)
    instructions = dict.fromkeys(
        each for each in sentences if _INSTRUCTION.search(each) and not _NUMBER.search(each)
    )
    kept = " ".join(each for each in sentences if each not in instructions)
    return (kept, "".join(" ".join(instructions).split())) if kept.strip() else (text, "")


def _normalise_text(text: str) -> tuple[bytes, list[str]]:
    """The normalised text, and the numbers in it."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    text = _BARE_FRACTION.sub(r"frac{\1}", _DIGIT_GROUP.sub("", text))
    parts = _NUMBER.split(_COMMAND.sub(_replace_command, text))
    numbers = [
        number.strip("0").removesuffix(".") or "0" if "." in number else number for number in parts[1::2]
    ]
    # "·" and "#" keep 1.5 and "1, 5" distinct from 15 after punctuation is removed.
    parts[1::2] = [number.replace(".", "·") + "#" for number in numbers]
    return "".join(parts).encode().translate(None, _PUNCTUATION), numbers


def _replace_command(command: re.Match[str]) -> str:
    name = command[0][1:]
    return " " if name.endswith("}") else _COMMAND_REPLACEMENTS.get(name, name)


def _answer_key(answer: str) -> bytes:
    """A hashable key that is the same for the usual ways to write one answer, such as 0.5 and 1/2."""
    if answer.isascii() and answer.isdigit():
        return answer.lstrip("0").encode()
    plain = _normalise_text(answer.lower())[0].rpartition(b"=")[2].removesuffix(b"^circ")
    if ratio := _RATIO.fullmatch(plain.decode().replace("·", ".")):
        sign, top, bottom = ratio.groups()
        value = float(top) / (float(bottom or 1) or 1)
        return f"{-value if sign else value:.15g}".lstrip("0").encode()
    return plain
