"""A model's definition: Bambi formulas, family, priors, and the baseline it is meant for."""

import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, get_origin

from accom_bayes.errors import SpecError
from accom_bayes.output import PathLike

# A wheel carries the specs inside the package; a checkout has them at its top level.
_PACKAGE = Path(__file__).parents[1]
_FOLDER = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"


@dataclass(frozen=True)
class Spec:
    formula: str
    name: str = "custom"
    auxiliary: list[str] = field(default_factory=list)
    family: str = "gaussian"
    baseline: str = "matched"
    tokeniser: str | None = None
    correlated: bool = True
    lkj: float | int = 1.0
    priors: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for item in fields(self):
            expected: Any = item.type
            if get_origin(expected) in (list, dict):
                expected = get_origin(expected)
            if not isinstance(value := getattr(self, item.name), expected):
                raise SpecError(f"A spec's {item.name!r} cannot be {value!r}.")
        if not all(isinstance(formula, str) for formula in self.auxiliary):
            raise SpecError(f"A spec's 'auxiliary' lists formulas, unlike {self.auxiliary!r}.")
        if not self.lkj > 0:
            raise SpecError(f"A spec's 'lkj' must be above 0, not {self.lkj}.")

    @property
    def formulas(self) -> list[str]:
        return [self.formula, *self.auxiliary]

    @property
    def published(self) -> bool:
        """Whether it follows the first paper: independent conversations, and one pooled slope."""
        return self.baseline == "paper"

    @property
    def response(self) -> str:
        return self.formula.partition("~")[0].strip()


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in _FOLDER.glob("*.toml")}


def load_spec(source: Spec | PathLike) -> Spec:
    """A spec by name, or from a TOML file."""
    if isinstance(source, Spec):
        return source
    named = shipped()
    path = named.get(str(source), Path(source))
    if not path.is_file():
        raise SpecError(
            f"No model {str(source)!r}. Name a TOML file or one of: {', '.join(sorted(named))}."
        )
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise SpecError(f"{path} is not valid TOML: {error}.") from error
    known = [item.name for item in fields(Spec)]
    if unknown := set(given) - set(known):
        raise SpecError(f"{path}: unknown keys {sorted(unknown)}. Known: {', '.join(known)}.")
    if "formula" not in given:
        raise SpecError(f"{path}: a spec needs a 'formula'.")
    return Spec(**given)


def score_spec(score: str, like: Spec | None = None) -> Spec:
    """The spec of uptake, or `like`, with another score as its response and default priors."""
    spec = like or load_spec("uptake")
    return replace(spec, formula=f"{score} ~{spec.formula.partition('~')[2]}", priors={})
