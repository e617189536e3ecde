"""A model's definition: Bambi formulas, family, priors, and the baseline it is meant for."""

import tomllib
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from accom_bayes.bayes import formula as text
from accom_bayes.errors import SpecError
from accom_bayes.output import PathLike, protect
from accom_bayes.plan import Checked, ModelChoice

# A wheel carries the specs inside the package; a checkout has them at its top level.
_PACKAGE = Path(__file__).parents[1]
_FOLDER = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"


class Spec(Checked):
    """`name` is only a label."""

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

    @property
    def formulas(self) -> list[str]:
        return [self.formula, *self.auxiliary]

    @property
    def response(self) -> str:
        return self.formula.partition("~")[0].strip()

    @property
    def terms(self) -> str:
        return " ".join(self.formula.partition("~")[2].split())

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


def chosen_spec(choice: ModelChoice) -> Spec:
    spec = load_spec(choice.spec or "paired")
    if choice.family is not None:
        kept = spec.auxiliary if choice.family in (spec.family, "t") else []
        spec = spec.but(family=choice.family, auxiliary=kept)
    if isinstance(choice.formula, str):
        spec = spec.but(name="custom", formula=choice.formula)
    elif choice.formula:
        spec = spec.but(name="custom", formula=choice.formula[0], auxiliary=choice.formula[1:])
    if choice.correlated is not None:
        spec = spec.but(correlated=choice.correlated)
    return spec.but(priors=spec.priors | choice.priors)


def score_spec(score: str, beside: Spec | None = None, by_turn: Collection[str] = ()) -> Spec:
    """The model of a score. It has the covariates of `beside`, or all its terms if that is one.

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
        common, group = (
            text.side(
                [t for t in parsed if t.var_names - {"", "direction"} and not t.var_names & barred]
            )
            for parsed in (
                text.describe(beside.formula).common_terms,
                text.group_terms(beside.formula, "conversation"),
            )
        )
        terms = f"0 + direction{common[1:]} + (0 + direction{group[1:]} | conversation)"
    return spec.but(formula=f"{score} ~ {terms}")


def _read(path: Path) -> Spec:
    protect([path])
    try:
        return Spec(**tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except SpecError as error:
        raise SpecError(f"{path}: {error}") from None
    except ValueError as error:
        raise SpecError(f"{path} is not valid TOML: {error}.") from error
