"""Checking and adapting formulas as text, before anything evaluates them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from typing import Any

import formulae
from formulae.scanner import Scanner

from accom_bayes.errors import SpecError

# formulae calls whatever a formula names, and formulas arrive in files.
ROW_WISE = ("C", "S", "T", "I", "log", "log1p", "exp", "sqrt", "abs")
WHOLE_COLUMN = ("center", "scale", "standardize", "bs", "poly")

_GROUPING_FACTOR = re.compile(r"\|\s*([^()|]+?)\s*\)")
# A bracket after any other kind of token is a call.
_BEFORE_PLAIN_BRACKET = {
    *("TILDE", "PLUS", "MINUS", "STAR", "STAR_STAR", "COLON", "PIPE", "COMMA", "EQUAL"),
    *("LEFT_PAREN", "LEFT_BRACE", "EQUAL_EQUAL", "BANG_EQUAL"),
    *("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"),
}


@lru_cache(maxsize=256)
def describe(formula: str) -> Any:
    """formulae's parse of a formula that calls nothing but known transforms."""
    if "/" in formula:
        raise SpecError(
            f"A trace cannot hold a name with '/', as in {formula!r}. Write a/b as a + a:b, and "
            "x / 2 as x * 0.5."
        )
    allowed = (*ROW_WISE, *WHOLE_COLUMN)
    if unknown := sorted(calls(formula) - set(allowed)):
        raise SpecError(
            f"The formula {formula!r} calls {', '.join(unknown)}. It may call only "
            f"{', '.join(allowed)}: add anything else to the table as a column."
        )
    with _parsing(formula):
        parsed = formulae.model_description(formula)
    if getattr(parsed, "response", None) is None:
        raise SpecError(f"The formula {formula!r} needs a response, as in 'gap ~ ...'.")
    if any(term.factor.name.endswith(")") for term in parsed.group_terms):
        raise SpecError(f"In {formula!r}, group by plain columns.")
    return parsed


def calls(formula: str) -> set[str]:
    """What a formula calls, by formulae's own tokens, so that the two agree on what is quoted."""
    with _parsing(formula):
        tokens = Scanner(formula).scan(add_intercept=False)
    return {
        before.lexeme
        for before, token in pairwise(tokens)
        if token.kind == "LEFT_PAREN" and before.kind not in _BEFORE_PLAIN_BRACKET
    }


@contextmanager
def _parsing(formula: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # formulae's errors share no base
        raise SpecError(f"Cannot parse the formula {formula!r}: {error}") from error


def predictors(formula: str) -> set[str]:
    """Columns on the right-hand side, other than as grouping factors."""
    parsed = describe(formula)
    terms = [*parsed.common_terms, *(term.expr for term in parsed.group_terms)]
    return {name for term in terms for name in term.var_names if name}


def factors(formula: str) -> list[str]:
    """The grouping factors, in order of appearance."""
    return list(dict.fromkeys(term.factor.name for term in describe(formula).group_terms))


def regroup(formula: str, names: dict[str, str]) -> str:
    """The formula with grouping factors renamed."""
    return _GROUPING_FACTOR.sub(lambda match: f"| {names.get(match[1], match[1])})", formula)


def simplify(formula: str, *, one_direction: bool, one_turn: bool) -> str:
    """Remove what cannot vary: `direction` from each term, and every term with `turn_c`."""
    if not (one_direction or one_turn):
        return formula
    sides = [side(describe(formula).common_terms, one_direction=one_direction, one_turn=one_turn)]
    for factor in factors(formula):
        inner = side(group_terms(formula, factor), one_direction=one_direction, one_turn=one_turn)
        if inner != "0":
            sides.append(f"({inner} | {factor})")
    return f"{formula.partition('~')[0].strip()} ~ {' + '.join(sides)}"


def common_part(formula: str) -> str:
    """The formula without its group terms."""
    return f"{formula.partition('~')[0].strip()} ~ {side(describe(formula).common_terms)}"


def group_terms(formula: str, factor: str) -> list[Any]:
    """The parsed terms that vary by `factor`: those left of the bar in `(... | factor)`."""
    return [term.expr for term in describe(formula).group_terms if term.factor.name == factor]


def side(terms: list[Any], *, one_direction: bool = False, one_turn: bool = False) -> str:
    """Parsed terms as a right-hand side such as `0 + a + a:b`, less what `simplify` removes."""
    names = []
    for term in terms:
        parts = [c.name for c in getattr(term, "components", [])]
        if not (one_turn and "turn_c" in parts):
            kept = [p for p in parts if not (one_direction and p == "direction")]
            names.append(":".join(map(_quote, kept)) or "1")
    return " + ".join(dict.fromkeys(["1" if "1" in names else "0", *names]))


def _quote(name: str) -> str:
    """In backticks, unless it is a plain name or a call."""
    return name if name.isidentifier() or name.endswith(")") else f"`{name}`"
