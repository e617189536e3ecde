"""A model's definition: Bambi formulas, family, priors, and the baseline it is meant for."""

import tomllib
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from accom_bayes.bayes import formula as text
from accom_bayes.bayes.scope import NO_SCOPE, Scope
from accom_bayes.errors import SpecError
from accom_bayes.output import PathLike, protect
from accom_bayes.plan import Checked, ModelChoice

# A wheel carries the specs inside the package; a checkout has them at its top level.
_PACKAGE = Path(__file__).parents[1]
_FOLDER = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"

# Families that are `mu` plus noise, which `engines.shifted` describes. For each other parameter,
# the power of the response's unit that it is in.
SHIFTED = {
    "laplace": {"b": 1},
    "asymmetriclaplace": {"b": -1, "kappa": 0},
    "exgaussian": {"sigma": 1, "nu": 1},
}
ORDINAL, THRESHOLD = "cumulative", "threshold"


class Spec(Checked):
    """`name` is only a label. `scope` is what the formulas take from a script: no file has it."""

    refusal = SpecError

    formula: str
    name: str = "custom"
    auxiliary: list[str] = []
    family: str = "gaussian"
    baseline: Literal["matched", "turn", "paper", "drawn"] = "matched"
    tokeniser: Literal["default", "paper"] | None = None
    correlated: bool = True
    lkj: float = Field(default=1.0, gt=0)
    priors: dict[str, Any] = {}
    scope: Scope = Field(default_factory=lambda: NO_SCOPE, exclude=True, repr=False)

    @property
    def formulas(self) -> list[str]:
        return [self.formula, *self.auxiliary]

    @property
    def response(self) -> str:
        return text.response(self.formula)

    @property
    def weighted(self) -> bool:
        return text.weights(self.formula) is not None

    @property
    def columns(self) -> set[str]:
        """Those of the table that predict any parameter, other than as grouping factors."""
        return {name for formula in self.formulas for name in self.scope.columns(formula)}

    @property
    def terms(self) -> str:
        return text.one_line(self.formula.partition("~")[2])

    @property
    def published(self) -> bool:
        """Whether it follows the first paper: independent conversations, and one pooled slope."""
        return self.baseline == "paper"

    def baseline_for(self, natural: str) -> str:
        """A spec that asks for the default baseline takes its measure's natural one."""
        return natural if self.baseline == "matched" else self.baseline

    @property
    def usual(self) -> bool:
        """Whether its terms are those of a spec that we ship, and not a user's own."""
        return any(self.terms == spec.terms for spec in shipped().values())

    def check_calls(self) -> None:
        for formula in self.formulas:
            self.scope.check(formula)

    def check_can_be_saved(self) -> None:
        """A file holds formulas as text, and opening it must run no one's code."""
        if taken := ", ".join(sorted(self.scope.names)):
            raise SpecError(
                f"This fit cannot be saved: its formula takes {taken} from your script, and a "
                "file holds no code. Add what that computes to the table as a column, and fit "
                "again. `fit.idata.to_netcdf(path)` writes the draws alone."
            )


@cache
def shipped() -> dict[str, Spec]:
    return {path.stem: _read(path) for path in sorted(_FOLDER.glob("*.toml"))}


def load_spec(source: Spec | PathLike) -> Spec:
    """A spec by name, or from a TOML file."""
    if isinstance(source, Spec):
        return source
    if str(source) not in shipped() and not Path(source).is_file():
        raise SpecError(
            f"No model {str(source)!r}. Name a TOML file or one of: {', '.join(shipped())}."
        )
    return shipped().get(str(source)) or _read(Path(source))


def chosen_spec(choice: ModelChoice, scope: Scope | None = None) -> Spec:
    """`scope` is for the choice's own formulas. Without one, they keep to the list of calls."""
    spec = load_spec(choice.spec or "paired")
    spec.check_calls()
    if choice.family is not None:
        spec = spec.but(family=choice.family, auxiliary=_auxiliary_for(choice.family, spec))
    if scope and scope.names:
        spec = spec.but(scope=Scope(spec.scope.names | scope.names))
    if isinstance(choice.formula, str):
        spec = spec.but(name="custom", formula=choice.formula)
    elif choice.formula:
        spec = spec.but(name="custom", formula=choice.formula[0], auxiliary=choice.formula[1:])
    if choice.correlated is not None:
        spec = spec.but(correlated=choice.correlated)
    spec.check_calls()
    return spec.but(priors=spec.priors | choice.priors)


def _auxiliary_for(family: str, spec: Spec) -> list[str]:
    """Under another family. A skew that the directions shared would pull their means together."""
    if family in (spec.family, "t"):
        return spec.auxiliary
    by_direction = any("direction" in text.predictors(each) for each in spec.auxiliary)
    return [f"{name} ~ 0 + direction" for name in SHIFTED.get(family, ()) if by_direction]


def score_spec(score: str, beside: Spec | None = None, by_turn: Collection[str] = ()) -> Spec:
    """The model of a score. It has the covariates and the grouping factors of `beside`.

    What describes single turns, `by_turn`, picks other replies when a conversation is read
    backwards. So only uptake can have it.
    """
    spec, barred = load_spec("uptake"), {*by_turn, "focal_tokens", "partner_tokens"}
    if beside and beside.response == "uptake":
        if score == "uptake":
            return beside
        if not barred & text.predictors(beside.formula):
            return beside.but(formula=f"{score} ~ {beside.terms}", priors={})
    terms = spec.terms
    if beside and beside.response in ("gap", "uptake"):
        barred = {"turn", "turn_c", *(() if score == "uptake" else barred)}

        def with_direction(parsed: list[Any]) -> str:
            kept = [
                t for t in parsed if t.var_names - {"", "direction"} and not t.var_names & barred
            ]
            return f"0 + direction{text.side(kept)[1:]}"

        terms = with_direction(text.describe(beside.formula).common_terms)
        for factor in dict.fromkeys(["conversation", *text.factors(beside.formula)]):
            if not {*barred, "direction"} & set(factor.split(":")):
                varying = with_direction(text.group_terms(beside.formula, factor))
                terms += f" + {text.group(varying, factor)}"
        spec = spec.but(scope=beside.scope)
    return spec.but(formula=f"{score} ~ {terms}")


def _read(path: Path) -> Spec:
    protect([path])
    try:
        return Spec(**tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except SpecError as error:
        raise SpecError(f"{path}: {error}") from None
    except ValueError as error:
        raise SpecError(f"{path} is not valid TOML: {error}.") from error
