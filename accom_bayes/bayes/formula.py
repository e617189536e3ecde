"""Reading and adapting formulas, without evaluating them.

formulae names a term without its brackets: `I((turn - 5)**2)` is called `I(turn - 5 ** 2)`. So a
name is only a label. Each column or call in a parsed formula has its `source` too, which is written
from the parse tree, and all new formulas are made of those.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from formulae import expr
from formulae.categorical import ENCODINGS
from formulae.parser import Parser
from formulae.resolver import Resolver
from formulae.scanner import Scanner
from formulae.terms import Model

from accom_bayes.errors import SpecError

# A bracket after any other kind of token is a call.
_BEFORE_PLAIN_BRACKET = {
    *("TILDE", "PLUS", "MINUS", "STAR", "STAR_STAR", "SLASH", "COLON", "PIPE", "COMMA", "EQUAL"),
    *("LEFT_PAREN", "LEFT_BRACE", "EQUAL_EQUAL", "BANG_EQUAL"),
    *("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"),
}
_QUOTATION_OR_SPACE = re.compile(r"""(`[^`]*`|['"][^'"]*['"])|\s+""")


class _KeepingSources(Resolver):
    """formulae's expansion of a parse tree into terms, whose components gain a `source`."""

    def visitCallExpr(self, node: Any) -> Any:
        return self._with_source(super().visitCallExpr(node), node)

    def visitVariableExpr(self, node: Any) -> Any:
        return self._with_source(super().visitVariableExpr(node), node)

    def visitQuotedNameExpr(self, node: Any) -> Any:
        return self._with_source(super().visitQuotedNameExpr(node), node)

    @staticmethod
    def _with_source(term: Any, node: Any) -> Any:
        term.components[0].source = _written(node)
        return term


def _written(node: Any) -> str:
    """Text that parses to this tree."""
    match node:
        case expr.Grouping():
            return f"({_written(node.expression)})"
        case expr.Binary():
            return f"{_written(node.left)} {node.operator.lexeme} {_written(node.right)}"
        case expr.Unary():
            return f"{node.operator.lexeme}{_written(node.right)}"
        case expr.Assign():
            return f"{_written(node.name)}={_written(node.value)}"
        case expr.Call():
            return f"{_written(node.callee)}({', '.join(map(_written, node.args))})"
        case expr.Variable():
            return str(node.name.lexeme)
        case expr.QuotedName():
            return str(node.expression.lexeme)
        case expr.Literal(value=float()):  # formulae cannot read 1e-05
            return np.format_float_positional(node.value, trim="0")
    return str(node.lexeme or node.value)


@lru_cache(maxsize=256)
def describe(formula: str) -> Any:
    """formulae's `Model` of the formula. It is shared, so it must not be changed or evaluated."""
    with _parsing(formula):
        parser = Parser(Scanner(formula).scan())
        parsed = _KeepingSources(parser.parse()).resolve()
    if not isinstance(parsed, Model) or parsed.response is None:
        raise SpecError(f"The formula {formula!r} needs a response, as in 'gap ~ ...'.")
    if not parser.at_end():  # formulae would ignore the rest
        raise SpecError(f"Cannot parse the formula {formula!r} from {parser.peek().lexeme!r} on.")
    by_name: dict[str, Any] = {}
    for part in (*predicting(parsed), *_grouping(parsed)):
        if not hasattr(part, "source"):
            raise SpecError(f"In {formula!r}, {part.name!r} is no term. Put arithmetic in I().")
        if (first := by_name.setdefault(part.name, part)) != part:
            raise SpecError(
                f"{first.source} and {part.source} would both be named {part.name!r}, and one "
                "would be lost. Put one of them in a further I()."
            )
    if any(callee(part) or ":" in part.name for part in _grouping(parsed)):
        raise SpecError(f"In {formula!r}, group by plain columns, with no ':' in their names.")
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


def one_line(formula: str) -> str:
    """With single spaces, but within quotes and backticks."""
    return _QUOTATION_OR_SPACE.sub(lambda match: match[1] or " ", formula).strip()


def response(formula: str) -> str:
    """The column or parameter on the left, which is `gap` in `weighted(gap, w) ~`."""
    left = describe(formula).response.term.components[0]
    return str(left.call.args[0] if weights(formula) else left.name)


def weights(formula: str) -> Any:
    """formulae's unevaluated `w` in `weighted(gap, w) ~`, or None."""
    left = describe(formula).response.term.components[0]
    if callee(left) != "weighted":
        return None
    arguments = [*left.call.args, *left.call.kwargs.values()]
    if len(arguments) != 2 or not left.call.args:
        raise SpecError(f"Write {left.source} with the response and weights: weighted(gap, w).")
    return arguments[1]


def predictors(formula: str) -> set[str]:
    """Variables on the right-hand side, other than as grouping factors."""
    return {name for part in predicting(describe(formula)) for name in variables(part)}


def weighting(formula: str) -> set[str]:
    """The variables that make the weights."""
    left = describe(formula).response.term.components[0]
    return variables(left) - {response(formula)} if weights(formula) else set()


def factors(formula: str) -> list[str]:
    """The grouping factors, in order of appearance. `a/b` is `a` and `a:b`."""
    return list(dict.fromkeys(term.factor.name for term in describe(formula).group_terms))


def predicting(parsed: Any) -> list[Any]:
    """The columns and calls that a parsed formula's terms multiply together."""
    return _components([*parsed.common_terms, *(term.expr for term in parsed.group_terms)])


def callee(component: Any) -> str | None:
    """The function that it calls, or None for a plain column."""
    return component.call.callee if hasattr(component, "call") else None


def variables(component: Any) -> set[str]:
    """The names that it reads. In `C(arm, Sum)`, the second is a coding, and not a variable."""
    names: set[str] = component.var_names - {""}
    if callee(component) == "C":
        names -= set(ENCODINGS) - {*map(str, component.call.args[:1])}
    return names


def _components(terms: Iterable[Any]) -> list[Any]:
    return [part for term in terms for part in getattr(term, "components", [])]


def _grouping(parsed: Any) -> list[Any]:
    return _components(term.factor for term in parsed.group_terms)


def simplify(formula: str, *, one_direction: bool, one_turn: bool) -> str:
    """Remove what cannot vary: `direction` from each term, and every term with `turn_c`."""
    if not (one_direction or one_turn):
        return formula
    sides = [side(describe(formula).common_terms, one_direction=one_direction, one_turn=one_turn)]
    for factor in factors(formula):
        inner = side(group_terms(formula, factor), one_direction=one_direction, one_turn=one_turn)
        if inner != "0":
            sides.append(group(inner, factor))
    return f"{left_side(formula)} ~ {' + '.join(sides)}"


def common_part(formula: str) -> str:
    """The formula without its group terms."""
    return f"{left_side(formula)} ~ {side(describe(formula).common_terms)}"


def left_side(formula: str) -> str:
    return str(describe(formula).response.term.components[0].source)


def group_terms(formula: str, factor: str) -> list[Any]:
    """The parsed terms that vary by `factor`: those left of the bar in `(... | factor)`."""
    return [term.expr for term in describe(formula).group_terms if term.factor.name == factor]


def group(terms: str, factor: str) -> str:
    """The text `(terms | factor)`. A factor's name is that of its columns, joined by ':'."""
    columns = (n if n.isidentifier() and n[0].isalpha() else f"`{n}`" for n in factor.split(":"))
    return f"({terms} | {':'.join(columns)})"


def side(terms: list[Any], *, one_direction: bool = False, one_turn: bool = False) -> str:
    """Parsed terms as a right-hand side such as `0 + a + a:b`, less what `simplify` removes."""
    written = []
    for term in terms:
        parts = _components([term])
        if not (one_turn and any(part.name == "turn_c" for part in parts)):
            kept = [p.source for p in parts if not (one_direction and p.name == "direction")]
            written.append(":".join(kept) or "1")
    return " + ".join(dict.fromkeys(["1" if "1" in written else "0", *written]))
