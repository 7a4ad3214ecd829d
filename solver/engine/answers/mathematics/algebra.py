"""Compares formulas with Math-Verify, with checks against its false positives. Runs in the child process."""

import re
import time
from contextlib import suppress
from random import Random
from typing import Any

import sympy
from latex2sympy2_extended.latex2sympy2 import ConversionConfig, _Latex2Sympy
from math_verify import verify
from sympy.core.function import AppliedUndef

from solver.engine.answers.mathematics import numbers
from solver.engine.answers.verdicts import Verdict

_MAX_DIGITS = 200_000
# Values that agree to this many digits, without being the same rational, are taken as equal.
_PRECISION = 500
_SLOW_SECONDS = 2
_SAMPLE_POINTS = 3
_FUNCTION_NAMES = frozenset("fghFGHPQT")
# The parser reads these as constants or operators, so they are replaced by rarely used letters.
_SYMBOL_REPLACEMENTS = {"I": r"\Upsilon ", "E": r"\Xi ", r"\gamma": r"\upsilon "}
_parse_cache: dict[str, Any] = {}


class _Parser(_Latex2Sympy):
    """Parses 2(3) as a product. The library reads it as the mixed number 5, whatever its settings."""

    def convert_postfix_list(self, arr: list[Any], i: int = 0) -> Any:
        value = super().convert_postfix_list(arr, i)
        if i + 1 < len(arr) and isinstance(value, sympy.Rational):
            return self.mul_flat(self.convert_postfix(arr[i]), self.convert_postfix_list(arr, i + 1))
        return value


def compare(answer: str, gold: str) -> Verdict:
    try:
        first, second = _parse_cached(answer), _parse_cached(gold)
        if first is None or second is None:
            return Verdict.UNDECIDED
        if first == second:
            return Verdict.EQUAL
        if _is_scalar(first) and _is_scalar(second):
            allowed = max(numbers.tolerance(answer, gold), numbers.tolerance(gold, answer))
            return _compare_scalars(first, second, sympy.Rational(allowed))
        if isinstance(first, sympy.Eq) and isinstance(second, sympy.Eq) and not _proportional(first, second):
            return Verdict.DIFFERENT
        return Verdict.of(not _is_scalar(first) and not _is_scalar(second) and _verify(first, second))
    except Exception:
        return Verdict.UNDECIDED


def _verify(answer: Any, gold: Any) -> bool:
    return verify(
        gold,
        answer,
        numeric_precision=_PRECISION,
        allow_set_relation_comp=True,
        timeout_seconds=None,
        raise_on_error=True,
    )


def _parse_cached(text: str) -> Any:
    """Parses the text, or returns None. Timeouts are cached too, so a slow text times out only once."""
    if text not in _parse_cache:
        if len(_parse_cache) > 10_000:
            _parse_cache.clear()
        started = time.process_time()
        try:
            _parse_cache[text] = _parse(text)
        except Exception:
            _parse_cache[text] = None
        finally:
            if time.process_time() - started > _SLOW_SECONDS:
                _parse_cache.setdefault(text, None)
    return _parse_cache[text]


def _parse(text: str) -> Any:
    if (number := numbers.exact(text)) is not None:
        return sympy.Rational(number)
    # Refuse notation that the parser silently misreads: "2 3" as 5, or 101_2 as equal to 101_3.
    if re.search(r"\d \d|\d_|\\%|\\dots|\.\d*\\overline|\d,\d{3}(?!.*[)\]}])", text):
        return None
    text = re.sub(r"([\d.]+)\^\\circ", r"(\\frac{\1\\pi}{180})", text)
    text = re.sub(r"(\d*)\.(\d+)", lambda found: f"({int(found[1] + found[2])}/{10 ** len(found[2])})", text)
    text = re.sub(r"(?<![\d.])(\d+)\\frac\{(\d+)\}\{(\d+)\}", _mixed_number, text)
    text = re.sub(r"\\[a-zA-Z]+|[IE]", lambda found: _SYMBOL_REPLACEMENTS.get(found[0], found[0]), text)
    value = _evaluate(_Parser(config=ConversionConfig(lowercase_symbols=False)).parse(text))
    if _is_scalar(value):
        # Evaluate once now, so that a timeout happens here, where it is cached.
        _is_ever_nonzero(value)
    return None if value.has(sympy.zoo, sympy.nan) else value


def _mixed_number(found: re.Match[str]) -> str:
    whole, numerator, denominator = map(int, found.groups())
    return f"({whole}+{numerator}/{denominator})" if numerator < denominator else found[0]


def _evaluate(node: Any) -> Any:
    """Evaluates the parse tree bottom-up. Raises OverflowError for numbers with too many digits."""
    if isinstance(node, sympy.MatrixBase):
        return node.applyfunc(_evaluate)
    if isinstance(node, sympy.Symbol):
        return {"i": sympy.I, "e": sympy.E}.get(node.name, node)
    if not node.args or isinstance(node, sympy.Sum | sympy.Product | sympy.Integral | sympy.Limit):
        return node.doit() if not node.free_symbols else node
    if isinstance(node, sympy.And):
        return node
    parts = [_evaluate(part) for part in node.args]
    if isinstance(node, sympy.Rel):
        return node.func(*parts, evaluate=False)
    if isinstance(node, AppliedUndef) and len(parts) == 1 and node.name not in _FUNCTION_NAMES:
        return _evaluate(sympy.Symbol(node.name)) * parts[0]
    if _estimated_digits(node, parts) > _MAX_DIGITS:
        raise OverflowError
    if node.is_Pow and parts[0].is_negative and parts[1].is_Rational and parts[1].q % 2:
        # Use the real root: the cube root of -8 is -2, not the principal complex root.
        return (-1) ** (parts[1].p % 2) * (-parts[0]) ** parts[1]
    return node.func(*parts).doit() if node.is_Matrix else node.func(*parts)


def _estimated_digits(node: Any, parts: list[Any]) -> Any:
    if node.is_Pow and parts[1].is_Rational and parts[0].is_number and abs(parts[0]) not in (0, 1):
        return abs(parts[1]) * max(
            len(str(parts[0].evalf(5))) // 20, abs(sympy.log(abs(parts[0]), 10).evalf(5))
        )
    if isinstance(node, sympy.factorial | sympy.gamma) and parts[0].is_Rational:
        return 4 * abs(parts[0])
    return 0


def _is_scalar(value: Any) -> bool:
    return isinstance(value, sympy.Expr) and not value.is_Matrix


def _compare_scalars(answer: Any, gold: Any, allowed: sympy.Rational) -> Verdict:
    """Checks the difference first, because Math-Verify treats any two tiny numbers as equal."""
    difference = answer - gold
    if difference.is_number:
        return Verdict.of(not difference.is_infinite and bool(_magnitude(difference) <= allowed))
    if _is_ever_nonzero(difference):
        return Verdict.DIFFERENT
    return Verdict.EQUAL if _verify(difference, sympy.S.Zero) or _verify(answer, gold) else Verdict.UNDECIDED


def _proportional(answer: sympy.Eq, gold: sympy.Eq) -> bool:
    """Whether one equation may be a multiple of the other, once fractions are cleared."""
    first, second = (sympy.numer(sympy.together(equation.lhs - equation.rhs)) for equation in (answer, gold))
    shifted = {
        symbol: symbol + 1 + n for n, symbol in enumerate(sorted((first * second).free_symbols, key=str))
    }
    return not _is_ever_nonzero(first * second.xreplace(shifted) - second * first.xreplace(shifted))


def _is_ever_nonzero(formula: Any) -> bool:
    """Evaluates at a few sample points. True proves the formula is not zero; False proves nothing."""
    formula = formula.xreplace({call: sympy.Symbol(str(call)) for call in formula.atoms(AppliedUndef)})
    denominator = 1 if formula.has(sympy.Sum, sympy.Product) else 7
    random = Random(0)
    for _ in range(_SAMPLE_POINTS):
        symbols = sorted(formula.free_symbols, key=str)
        point = {symbol: sympy.Rational(random.randint(8, 40), denominator) for symbol in symbols}
        with suppress(TypeError, ValueError):
            if _magnitude(formula.subs(point)) > 0:
                return True
    return False


def _magnitude(number: Any) -> Any:
    if number.is_Rational:
        return abs(number)
    parts = number.evalf(20, maxn=_PRECISION).as_real_imag()
    if not all(part.is_Number and part.is_finite for part in parts):
        raise ValueError("It has no numerical value.")
    # A part is not comparable when it cancelled down to no significant digit.
    return sum((abs(part) for part in parts if part.is_comparable), sympy.S.Zero)
