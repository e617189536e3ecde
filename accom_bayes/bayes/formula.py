"""Checking and adapting formulas as text, before anything evaluates them."""

import re
from typing import Any

import formulae

from accom_bayes.errors import SpecError

# formulae calls whatever a formula names, and formulas arrive in files.
ROW_WISE = ("C", "S", "T", "I", "log", "log1p", "exp", "sqrt", "abs")
WHOLE_COLUMN = ("center", "scale", "standardize", "bs", "poly")

_GROUP = re.compile(r"\|\s*([^()|]+?)\s*\)")
_QUOTED = re.compile(r"`[^`]*`|'[^']*'|\"[^\"]*\"")


def describe(formula: str) -> Any:
    """formulae's parse of a formula that calls nothing but known transforms."""
    if "/" in formula:
        raise SpecError(
            f"A trace cannot hold a name with '/', as in {formula!r}. Write a/b as a + a:b, and "
            "x / 2 as x * 0.5."
        )
    bare = _QUOTED.sub("quoted", formula)
    allowed = (*ROW_WISE, *WHOLE_COLUMN)
    unknown = sorted(calls(bare) - set(allowed))
    if unknown or re.search(r"[)\]}]\s*\(", bare):
        raise SpecError(
            f"The formula {formula!r} calls {', '.join(unknown) or 'an expression'}. It may call "
            f"only {', '.join(allowed)}: add anything else to the table as a column."
        )
    try:
        parsed = formulae.model_description(formula)
    except Exception as error:  # formulae's errors share no base
        raise SpecError(f"Cannot parse the formula {formula!r}: {error}") from error
    if parsed.response is None:
        raise SpecError(f"The formula {formula!r} needs a response, as in 'gap ~ ...'.")
    if any(term.factor.name.endswith(")") for term in parsed.group_terms):
        raise SpecError(f"In {formula!r}, group by plain columns.")
    return parsed


def calls(formula: str) -> set[str]:
    return set(re.findall(r"([\w.]+)\s*\(", formula))


def predictors(formula: str) -> set[str]:
    """Columns on the right-hand side, other than as grouping factors."""
    parsed = describe(formula)
    terms = [*parsed.common_terms, *(term.expr for term in parsed.group_terms)]
    return {name for term in terms for name in term.var_names if name}


def factors(formula: str) -> list[str]:
    return list(dict.fromkeys(term.factor.name for term in describe(formula).group_terms))


def regroup(formula: str, names: dict[str, str]) -> str:
    """The formula with grouping factors renamed."""
    return _GROUP.sub(lambda match: f"| {names.get(match[1], match[1])})", formula)


def simplify(formula: str, *, one_direction: bool, one_turn: bool) -> str:
    """Remove what cannot vary: `direction` from each term, and every term with `turn_c`."""
    if not (one_direction or one_turn):
        return formula

    def side(terms: list[Any]) -> str:
        names = []
        for term in terms:
            parts = [c.name for c in getattr(term, "components", [])]
            if not (one_turn and "turn_c" in parts):
                kept = [p for p in parts if not (one_direction and p == "direction")]
                names.append(":".join(map(_quote, kept)) or "1")
        return " + ".join(dict.fromkeys(["1" if "1" in names else "0", *names]))

    parsed = describe(formula)
    sides = [side(parsed.common_terms)]
    for factor in factors(formula):
        inner = side([t.expr for t in parsed.group_terms if t.factor.name == factor])
        sides += [f"({inner} | {factor})"] * (inner != "0")
    return f"{formula.partition('~')[0].strip()} ~ {' + '.join(sides)}"


def _quote(name: str) -> str:
    return name if name.isidentifier() or name.endswith(")") else f"`{name}`"
