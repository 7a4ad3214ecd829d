"""The usual names of columns, for each thing that a column may hold (its role)."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from solver.datasets.imports.options import Options

# Most likely first. Names in the same string rank equally.
_NAMES = {
    "problem": [
        "problem question problemtext questiontext problemstatement "
        "问题 题目 aufgabe frage problema pregunta",
        "prompt query statement exercise task q questions",
        "input inputs messages conversations conversation instruction text",
        "content stem sentence hypothesis goal ctx",
    ],
    "context": [
        "body context passage",
        "contexts passages article paragraph paragraphs story document premise background scenario "
        "pretext posttext schema dbschema sqlcontext text",
    ],
    "table": ["tabletitle tablecaption", "table tables"],
    "answer": [
        "finalanswer expectedanswer correctanswer goldanswer referenceanswer groundtruth groundtruthanswer "
        "gold gt gtanswer trueanswer shortanswer",
        "answer answers 答案 antwort respuesta réponse",
        "ans target targets label result expected expectedoutput reference a",
        "answerkey correct correctoption correctchoice answerletter",
        "answernumber answerindex answeridx correctindex correctanswernum goldindex cop",
    ],
    "aliases": ["aliases answeraliases acceptedanswers possibleanswers"],
    "unit": ["unit units"],
    "solution": [
        "solution solutions referencesolution workedsolution 解答 解析 lösung",
        "rationale explanation reasoning cot response completion output assistant",
    ],
    "subject": ["subject", "subfield topic domain category 科目", "problemtype type field area"],
    "level": ["level", "difficulty difficultylevel 难度"],
    "id": ["sourceid", "uniqueid", "id", "problemid questionid uuid uid", "problemidx idx index"],
    "split": ["split"],
}
RANKS = {
    role: {name: rank for rank, names in enumerate(ranks) for name in names.split()}
    for role, ranks in _NAMES.items()
}
_BRACKETED_SUFFIX = re.compile(r"(?<=\S)\s*[(\[][^()\[\]]*[)\]]\s*$")
_TYPE_PREFIX = re.compile(r"^[sil](?=[A-Z][a-z]{3})")
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ["validation", "valid", "val", "dev"], "validation"
)


def split_named(word: str) -> str | None:
    return _SPLITS.get(word.strip().lower())


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Makes `Final Answer (cm)`, `final_answer`, `sFinalAnswer` and `meta.finalAnswer` match."""
    last = _BRACKETED_SUFFIX.sub("", name).rstrip(". ").rpartition(".")[2]
    return "".join(filter(str.isalnum, _TYPE_PREFIX.sub("", last))).casefold()


def parent_name(name: str) -> str:
    return plain_name(name.rpartition(".")[0])


def header_score(cells: Sequence[Any], options: Options) -> int:
    """Scores a row as a header: one point for a problem column, one for an answer or solution column."""
    names = {plain_name(cell) for cell in cells if isinstance(cell, str) and len(cell) < 200} - {""}

    def named(*roles: str) -> bool:
        chosen = {plain_name(options.columns[role]) for role in roles if options.columns.get(role)}
        chosen = {name for name in chosen if not name.isdigit()}
        return any(name in chosen or name in RANKS[role] for name in names for role in roles)

    has_problem = named("problem")
    if not has_problem:
        names.discard("a")  # more likely a multiple-choice answer
    return has_problem + named("answer", "solution")


def column_in_row(column: str, role: str, cells: dict[str, Any]) -> str:
    """The name that this row uses for the column. Rows of concatenated files may name it differently."""
    if column in cells:
        return column
    likely = (
        name
        for name in cells
        if RANKS[role].get(plain_name(name), 2) < 2 or plain_name(name) == plain_name(column)
    )
    return next(likely, column)
