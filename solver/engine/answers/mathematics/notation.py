"""Normalises LaTeX and Unicode mathematical notation, and splits it at top-level separators."""

import re
import unicodedata

from solver.engine.answers.boxes import closing_brace

FUNCTIONS = frozenset(
    ("sin", "cos", "tan", "cot", "sec", "csc", "arcsin", "arccos", "arctan", "log", "ln", "exp", "sqrt", "pi")
)

ORDINAL = r"\d*(?:1st|2nd|3rd|\dth)"

_BRACKET = re.compile(r"\\begin\b|\\end\b|\\[{}]|\\.|[()\[\]{}]")
_SUPERSCRIPTS = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+")
_SUBSCRIPTS = re.compile("[₀-₉]+")
_SIGNS = str.maketrans(
    {
        **dict.fromkeys("−–—‐‑", "-"),
        **dict.fromkeys("×·⋅∙", r"\cdot "),
        **dict.fromkeys("\u200b\ufeff", ""),
        **dict.fromkeys("°º", r"^\circ "),
        **{sign: rf"\{name} " for sign, name in zip("π∞±∓≤≥≠≈∪∩∈∅√θαβ", (
            "pi", "infty", "pm", "mp", "le", "ge", "ne", "approx", "cup", "cap", "in", "emptyset", "sqrt",
            "theta", "alpha", "beta",
        ), strict=True)},
        "÷": "/", "、": ",", "。": ".", "~": " ", "或": ",", "和": ",",
    }
)  # fmt: skip
_SYNONYMS = {
    "dfrac": "frac", "tfrac": "frac", "cfrac": "frac", "dbinom": "binom", "tbinom": "binom", "times": "cdot",
    "leq": "le", "leqslant": "le", "geq": "ge", "geqslant": "ge", "neq": "ne", "varnothing": "emptyset",
    "lbrace": "{", "rbrace": "}", "ldots": "dots", "cdots": "dots", "degree": "circ",
    **dict.fromkeys(("textbf", "textit", "textrm", "textnormal", "textsf", "texttt"), "text"),
    "mbox": "text", "mathrm": "text",
}  # fmt: skip
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\\\(?:\[[\d.]+(?:pt|e[mx]|mm)\])?", r"\\\\ "),
        (r"(?<=\d) ?(?:\{, ?\}|,\\!) ?(?=\d{3}(?!\d))", ""),
        (r"(?<=\d)\{,\}(?=\d)", "."),
        (r"\\(?:left|right|[bB]igg?[lr]?)(?![a-zA-Z])\.?|\\(?:display|text)style|(?<!\\)\\!", ""),
        (r"\\q?quad|(?<!\\)\\(?:[,;: ]|$|(?=[\d-]))|\\hspace\{[^{}]*\}", " "),
        (r"\\\$ ?([\d,.]*\d)\$?$", r"\1\\text{ dollars}"),
        (r"\\?\$|(?<!\\)\\[()\[\]]|[€£¥₹]|\\(?:pounds|euro|textdollar)|^\*\*|\*\*\.?$", ""),
        (r"\*\*", "^"),
        (r"\\lt\b", "<"),
        (r"\\gt\b", ">"),
        (r"<=", r"\\le "),
        (r">=", r"\\ge "),
        (r"(?<=[a-zA-Z] )!=", r"\\ne "),
        (r"\\div\b", "/"),
        (r"\\langle\b", "("),
        (r"\\rangle\b", ")"),
        (r"\\[lr]?vert\b", "|"),
        (r"\\?%", r"\\%"),
        (r"(?:\{\})?(?:\^ ?\{ ?\\circ ?\}|\^ ?\\circ|(?<=\d) ?\\circ)", r"^\\circ "),
        (r"(?<=\d)(?:\^\{?)?(?:\\text ?\{ ?)?(?:st|nd|rd|th)\}+$", ""),
        (rf"^{ORDINAL}$", lambda ordinal: ordinal[0][:-2]),
        # In arithmetic that is worked out, such as "7 x 12 = 84", an x is a times sign.
        (r"(?<=[\d)%])(?: ?[xX] ?(?=\.?\d)| x (?=\())(?=(?:[a-z]{2,}|[^a-wyz=])*+=)", r"\\cdot "),
        (r"\\text ?\{([ei])\}", r" \1"),
        # "and" is a logical AND between two inequalities, and a list separator between two values.
        (r"((?:[<>]|\\[lg]e\b)[^,]*?)(?:\\text ?\{ *and *\}| and )", r"\1\\land "),
        (r"\\text ?\{[ ,]*(?:and|or) *\}|(?<![a-zA-Z\\])(?:and|or)(?![a-zA-Z])(?![^{}]*[a-z] ?\})", ","),
        (r",(?: *,)+", ","),
        (r"\\(?:operatorname|text) ?\{(" + "|".join(sorted(FUNCTIONS)) + r")\}", r"\\\1 "),
        (r"(?<![a-zA-Z\\])(" + "|".join(sorted(FUNCTIONS - {"sec"})) + r")(?![a-zA-Z])", r"\\\1"),
        (r"\\sqrt ?\(([^()]*)\)", r"\\sqrt{\1}"),
        (r"\\sqrt (\d+)|\\sqrt ?(\d|[a-zA-Z](?![a-zA-Z])|\\pi)", r"\\sqrt{\1\2}"),
        (r"\\frac ?(\w|\\pi)", r"\\frac{\1}"),
        (r"(\\frac ?\{(?:[^{}]|\{[^{}]*\})*\}) ?(\w|\\pi)", r"\1{\2}"),
        (r"\{([^{}]*)\\over(?![a-z])([^{}]*)\}", r"\\frac{\1}{\2}"),
        (r"([\^_]) ?(-?\d+(?:\.\d+)?|[a-zA-Z])", r"\1{\2}"),
        (r"(?<![\d.])\d{1,3}(?: +\d{3})+(?!\d| ?/)", lambda digits: digits[0].replace(" ", "")),
        (r"\\begin\{(?:[bp]?matrix|array\} ?\{[lcr]+)\}", r"\\begin{pmatrix}"),
        (r"(?:\\\\ *)?\\end\{(?:[bp]?matrix|array)\}", r"\\end{pmatrix}"),
        (r"\+ ?\\infty", r"\\infty"),
    )
]
_DECORATION = re.compile(r"\\(?:boxed|fbox|mathbf|boldsymbol|bm|mathit|underline) ?(?=\{)")


def normalise(text: str) -> str:
    if not text.isascii():
        text = re.sub(r"(?<=\d) ?m(?=[²³])", r"\\text{m}", text)
        text = _SUPERSCRIPTS.sub(r"^{\g<0>}", _SUBSCRIPTS.sub(r"_{\g<0>}", text))
        text = re.sub("[¼-¾⅐-⅞]", _vulgar_fraction, text)
        text = unicodedata.normalize("NFKC", text.translate(_SIGNS)).translate(_SIGNS)
    text = " ".join(text.split())
    if "\\begin" not in text or "\\\\begin" in text:
        # Undo double escaping from JSON.
        text = text.replace("\\\\", "\\")
    text = re.sub(r"\\([a-zA-Z]+)", lambda name: "\\" + _SYNONYMS.get(name[1], name[1]), text)
    while (command := _DECORATION.search(text)) and (end := closing_brace(text, command.end())):
        text = text[: command.start()] + text[command.end() + 1 : end] + text[end + 1 :]
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    return re.sub(r"(?<!\.)\.$", "", " ".join(text.split()).strip(" ,;")).strip()


def _vulgar_fraction(sign: re.Match[str]) -> str:
    numerator, denominator = unicodedata.normalize("NFKC", sign[0]).split("⁄")
    return rf"\frac{{{numerator}}}{{{denominator}}}"


def compact(text: str) -> str:
    """Removes spaces, except significant ones such as those in "2 3" and "\\pi r"."""
    return re.sub(r"(\\[a-zA-Z]+ (?=[a-zA-Z])|\d (?=\d))| ", r"\1", text)


def depths(text: str) -> list[int]:
    """How many brackets enclose each character. Any bracket closes any other, as in "[0, 1)"."""
    found: list[int] = []
    depth = 0
    for bracket in _BRACKET.finditer(text):
        found += [depth] * (bracket.start() - len(found))
        if bracket[0] in (")", "]", "}", r"\}", r"\end"):
            depth -= 1
        found += [depth] * len(bracket[0])
        if bracket[0] in ("(", "[", "{", r"\{", r"\begin"):
            depth += 1
    return found + [depth] * (len(text) - len(found))


def split(text: str, separator: str) -> list[str]:
    """Like `re.split`, but never inside brackets. Captured groups are kept in the result."""
    separators = list(re.finditer(separator, text))
    depth = depths(text) if separators else []
    parts, start = [], 0
    for found in separators:
        if depth[found.start()] == 0:
            parts += [text[start : found.start()].strip(), *found.groups()]
            start = found.end()
    return [*parts, text[start:].strip()]
