"""Design matrices for a spec, with no rows-by-groups matrix and no row stored twice."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import formulae
import numpy as np
import pandas as pd
from formulae.environment import Environment
from formulae.transforms import TRANSFORMS
from scipy import sparse

from accom_bayes.bayes import formula as text
from accom_bayes.bayes.names import storable_name, written_name
from accom_bayes.bayes.scope import CODINGS, LISTED, NO_SCOPE, ROW_WISE, Scope
from accom_bayes.bayes.smooths import Smooth
from accom_bayes.bayes.spec import ORDINAL, Spec
from accom_bayes.errors import SpecError

MEAN, CORRELATION = "mu", "correlation"
CORRELATION_DIM = f"{CORRELATION}_dim"


@dataclass(frozen=True)
class Term:
    """One term under the name, and with the dimension, that Bambi gives it, but for any `/`."""

    name: str
    labels: list[str]  # one for each column
    dim: str | None  # the dimension of those labels; None if the term is a single number
    columns: slice  # of its predictor's `x`, or for a group term of `z`
    factor: str | None = None  # what a group term is grouped by
    smooth: Smooth | None = None  # the basis of an `hsgp`, whose term is named for its weights

    @property
    def kernel_variables(self) -> dict[str, str]:
        """In the posterior: the `sigma` and `ell` of an `hsgp`."""
        stem = self.name.removesuffix("_weights")
        return {name: f"{stem}_{name}" for name in ("sigma", "ell")} if self.smooth else {}

    @property
    def variable(self) -> str:
        """In the posterior: its coefficients, or for a group term their sd."""
        return f"{self.name}_sigma" if self.factor else self.name

    @property
    def coords(self) -> dict[str, list[str]]:
        """The labels of `variable`, by dimension. A single number has none."""
        return {self.dim: self.labels} if self.dim else {}

    @property
    def group_dim(self) -> str:
        return storable_name(f"{self.factor}__factor_dim")

    @property
    def column_names(self) -> list[str]:
        name = written_name(self.name)
        return [f"{name}[{label}]" for label in self.labels] if self.dim else [name]


class Predictor:
    """One formula's linear predictor: x beta, plus z times the effects of the row's groups.

    Attributes
    ----------
    x : (distinct row, coefficient) columns of the common terms.
    z : (distinct row, effect) columns of the group terms, as they are within any one group.
    common, group : the terms whose columns those are. Those of `hsgp` come last in `common`.
    plain : the parsed common terms that formulae builds, which are all but those of `hsgp`.
    """

    def __init__(
        self,
        formula: str,
        rows: pd.DataFrame,
        prefix: str = "",
        scope: Scope = NO_SCOPE,
        *,
        ordinal: bool = False,
    ) -> None:
        """If `ordinal`, categories are coded as if there were an intercept, and there is none."""
        scope.check(formula)
        self._prefix, self._scope, self._ordinal = prefix, scope, ordinal
        self.plain, self._smooths = _plain_terms_and_smooths(formula)
        # With every row in one group, formulae codes group terms as Bambi does, in few columns.
        self._stand_ins = {f: f"one_group_{i}" for i, f in enumerate(text.factors(formula))}
        right = self.right_side(formula, self._stand_ins)
        try:
            self._matrices = formulae.design_matrices(
                right, self._grouped(rows), "error", env=Environment([scope.namespace])
            )
            common, group = self._matrices.common, self._matrices.group
            self.x, self.z = self._columns(common, group, rows)
        except Exception as error:  # formulae's errors share no base
            raise SpecError(f"Cannot build {formula!r} from this table: {error}") from error
        if not self.x.shape[1]:
            but = ", besides the intercept that its thresholds replace" * ordinal
            raise SpecError(f"{formula!r} needs a term that is common to all groups{but}.")
        if not (np.isfinite(self.x).all() and np.isfinite(self.z).all()):
            raise SpecError(f"{formula!r} gives values that are not finite (the log of 0?).")
        self._each_level = _each_level(formula, rows)
        if text.calls(formula) - set(LISTED):
            self._check_row_wise(formula, rows)

        self.common = self._common_terms()
        real = {stand_in: factor for factor, stand_in in self._stand_ins.items()}
        self.group = []
        for name, term in group.terms.items() if group else ():
            expr, factor = prefix + name.rpartition("|")[0], real[term.factor.name]
            self.group.append(
                _term(
                    f"{expr}|{factor}", term.expr, f"{expr}__expr_dim", group.slices[name], factor
                )
            )

    def right_side(self, formula: str, renamed: dict[str, str]) -> str:
        """The formula's terms but for `hsgp`, one by one, and with some factors renamed.

        Left to expand `a/b` or `(a + b)*c` itself, formulae would have several terms share a
        column's coding, and then give the wrong labels, and wrong values for new data.
        """
        common = text.side(self.plain)
        groups = [
            text.group(text.side([term.expr]), renamed.get(term.factor.name, term.factor.name))
            for term in text.describe(formula).group_terms
        ]
        return " + ".join(["1" + common[1:] if self._ordinal else common, *groups])

    def _common_terms(self) -> list[Term]:
        matrix, terms, start = self._matrices.common, [], 0
        for name, term in list(matrix.terms.items())[self._ordinal :] if matrix else ():
            own = matrix.slices[name]
            columns, name = slice(start, start + own.stop - own.start), self._prefix + name
            terms.append(_term(name, term, f"{name}_dim", columns))
            start = columns.stop
        for call in self._smooths:
            smooth, name = call.stateful_transform, storable_name(f"{self._prefix}{call}_weights")
            columns = slice(start, start + len(smooth.labels))
            terms.append(Term(name, smooth.labels, f"{name}_dim", columns, smooth=smooth))
            start = columns.stop
        return terms

    def _check_row_wise(self, formula: str, rows: pd.DataFrame) -> None:
        """A function that centres its argument, say, would undo the shift in turn that is beta3."""
        for some in (slice(1), slice(len(rows) // 2, None)):
            try:
                again = np.hstack(self.at(rows.iloc[some]))
                same = np.allclose(again, np.hstack([self.x[some], self.z[some]]))
            except Exception:  # the user's own code
                same = False
            if not same:
                raise SpecError(
                    f"In {formula!r}, a function's value for one row depends on the other rows, so "
                    "it has none at new values. Use center() or scale(), or add it to the table "
                    "as a column."
                )

    @property
    def factors(self) -> np.ndarray:
        """The grouping factor of each column of `z`."""
        return np.array([term.factor for term in self.group for _ in term.labels], dtype=object)

    @property
    def correlated(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of effects that can correlate: those of one factor, below the diagonal."""
        return np.nonzero(np.tril(self.factors[:, None] == self.factors, -1))  # type: ignore[return-value]

    @property
    def correlation_labels(self) -> list[str]:
        effects = [name for term in self.group for name in term.column_names]
        return [f"{effects[a]} ~ {effects[b]}" for a, b in np.transpose(self.correlated)]

    def root(self, posterior: Any) -> np.ndarray:
        """(draw, effect, effect) square root of the covariance of its group effects."""
        sd = stacked(posterior, self.group)
        correlation = np.tile(np.eye(sd.shape[1]), (len(sd), 1, 1))
        if CORRELATION not in posterior or self._prefix:
            return sd[:, :, None] * correlation
        correlation[:, *self.correlated] = posterior[CORRELATION].values.reshape(len(sd), -1)
        # Not Cholesky, which fails when rounding takes a correlation to exactly one.
        values, vectors = np.linalg.eigh(correlation, UPLO="L")
        return sd[:, :, None] * vectors * np.sqrt(np.maximum(values, 0))[:, None, :]

    def at(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """`x` and `z` for other values of the predictors."""
        size = len(rows)
        if self._each_level is not None:
            rows = pd.concat([rows, self._each_level], ignore_index=True)
        common, group = (
            matrix and matrix.evaluate_new_data(self._grouped(rows))
            for matrix in (self._matrices.common, self._matrices.group)
        )
        x, z = self._columns(common, group, rows)
        return x[:size], z[:size]

    def _columns(
        self, common: Any, group: Any, rows: pd.DataFrame
    ) -> tuple[np.ndarray, np.ndarray]:
        """`x` and `z`, from formulae's two matrices for these rows."""
        x = _dense(common, len(rows))[:, self._ordinal :]
        bases = [_evaluated(call, rows, self._scope) for call in self._smooths]
        return np.hstack([x, *bases]) if bases else x, _dense(group, len(rows))

    def _grouped(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**dict.fromkeys(self._stand_ins.values(), 0))


class ModelMatrices:
    """A model's data as arrays. Row i of the data has the design `mean.x[row[i]]`.

    Attributes
    ----------
    frame : the data, one row for each value of the response.
    y, conversation : (row,) the response, and the conversation's number.
    case_weights : (row,) what multiplies each row's log density; None unless they were given.
    distinct : a table with each combination of the predictors' values once.
    row : (row,) its row of `distinct`.
    weight : (distinct row,) how many rows of data have it.
    predictors : by parameter, for each that has a formula. `mean` is the first.
    groups : by grouping factor, each row's group, numbered from 0 in order of appearance.
    pair : (row,) the pair's number; None if the data have none, or if a formula groups by it.
    """

    def __init__(self, spec: Spec, frame: pd.DataFrame) -> None:
        used = spec.columns
        if spec.response in used:
            raise SpecError(f"{spec.response!r} is the response, so it cannot also predict.")
        if labels := used & {"conversation", "cluster", "stretch", "pair"}:
            name = min(labels)
            raise SpecError(
                f"{name!r} is a label, not a quantity: group by it, as in (1 | {name})."
            )
        columns = sorted(used | {"direction", "turn", "turn_c", "is_within"})
        if any(text.calls(formula) - set(ROW_WISE) for formula in spec.formulas):
            self.row = np.arange(len(frame))  # such a transform must see every row
        else:
            self.row = _combinations(frame, columns)
        example = np.empty(self.row.max() + 1, dtype=int)
        example[self.row] = np.arange(len(frame))
        self.distinct = frame[columns].iloc[example].reset_index(drop=True)
        self.weight = np.bincount(self.row)
        self.y = frame[spec.response].to_numpy(float)
        self.conversation = frame["conversation"].to_numpy()
        self.frame = frame
        self.mean = Predictor(
            spec.formula, self.distinct, scope=spec.scope, ordinal=spec.family == ORDINAL
        )
        self.case_weights = _case_weights(spec, frame) if spec.weighted else None
        self.predictors = {MEAN: self.mean}
        for formula in spec.auxiliary:
            name = text.left_side(formula)
            if name in self.predictors:
                raise SpecError(f"There are two formulas for {name!r}.")
            self.predictors[name] = Predictor(formula, self.distinct, f"{name}_", spec.scope)
        self.groups = {
            factor: _combinations(frame, factor.split(":"))
            for formula in spec.formulas
            for factor in text.factors(formula)
        }
        linked = "pair" in frame and "pair" not in ":".join(self.groups).split(":")
        self.pair = frame["pair"].to_numpy() if linked else None

    @property
    def terms(self) -> list[Term]:
        return [term for p in self.predictors.values() for term in (*p.common, *p.group)]

    @cached_property
    def nested(self) -> list[str]:
        """Up to two of the mean's factors, the first within the second: those to integrate out.

        Where a formula groups by conversation, they contain conversations or lie within them, so
        that an exchange's two rows stay in one group.
        """
        factors = sorted(dict.fromkeys(self.mean.factors), key=lambda f: -self.groups[f].max())
        # The effects of `direction` are reported, so they are sampled if anything else is there.
        factors = [f for f in factors if f != "direction"] or factors
        if "conversation" in factors:
            factors = [
                f
                for f in factors
                if self._lies_in(f, "conversation") or self._lies_in("conversation", f)
            ]
        return factors[:1] + [f for f in factors[1:] if self._lies_in(factors[0], f)][:1]

    @property
    def crossed(self) -> list[str]:
        """The mean's other factors, whose effects are always sampled."""
        return [f for f in dict.fromkeys(self.mean.factors) if f not in self.nested]

    def _lies_in(self, inner: str, outer: str) -> bool:
        """Whether each group of `inner` is within one group of `outer`."""
        lies_in = np.empty(self.groups[inner].max() + 1, int)
        lies_in[self.groups[inner]] = self.groups[outer]
        return bool((lies_in[self.groups[inner]] == self.groups[outer]).all())

    @property
    def smallest_group(self) -> np.ndarray:
        """(row,) its group in the innermost factor, or its conversation if there is none."""
        return self.groups[self.nested[0]] if self.nested else self.conversation

    def finest_factor(self, parameter: str) -> str:
        """Of the factors in this parameter's formula, the one with the most groups."""
        factors = dict.fromkeys(self.predictors[parameter].factors)
        return str(max(factors, key=lambda factor: self.groups[factor].max()))

    def labels(self, factor: str) -> list[str]:
        """Its groups, as Bambi names them."""
        first = self.frame.iloc[np.unique(self.groups[factor], return_index=True)[1]]
        return [*map(":".join, first[factor.split(":")].astype(str).to_numpy())]

    def effects(self, posterior: Any, factor: str, parameter: str = MEAN) -> np.ndarray:
        """(draw, group, column) sampled effects of a factor."""
        size, labels = posterior.sizes["chain"] * posterior.sizes["draw"], self.labels(factor)
        parts = [
            posterior[term.name].sel({term.group_dim: labels}).values.reshape(size, -1, len(labels))
            for term in self.predictors[parameter].group
            if term.factor == factor
        ]
        return np.concatenate(parts, axis=1).swapaxes(1, 2)

    def by_group(self, group: np.ndarray) -> sparse.csr_array:
        """(group, distinct row) counts."""
        shape = (group.max() + 1, len(self.weight))
        return sparse.csr_array((np.ones(len(group)), (group, self.row)), shape)


def stacked(posterior: Any, terms: list[Term]) -> np.ndarray:
    """(draw, column) values of `terms`, chains end to end."""
    size = posterior.sizes["chain"] * posterior.sizes["draw"]
    parts = [posterior[term.variable].values.reshape(size, -1) for term in terms]
    return np.hstack([np.empty((size, 0)), *parts])


def group_design(values: np.ndarray, group: np.ndarray) -> sparse.csr_array:
    """The (row, group x column) matrix that has each row's `values` under its own group."""
    width = values.shape[1]
    rows, columns = np.nonzero(values)
    shape = (len(values), (group.max() + 1) * width)
    return sparse.csr_array((values[rows, columns], (rows, group[rows] * width + columns)), shape)


def _plain_terms_and_smooths(formula: str) -> tuple[list[Any], list[Any]]:
    """The parsed common terms but for `hsgp`; and the calls of that, each free to keep a state."""
    parsed, plain, smooths = text.describe(formula), [], []
    for term in parsed.common_terms:
        parts = getattr(term, "components", [])
        if [text.callee(part) for part in parts] == ["hsgp"]:
            smooths.append(deepcopy(parts[0].call))
        else:
            plain.append(term)
    if "hsgp" in text.calls(text.side([*plain, *(term.expr for term in parsed.group_terms)])):
        raise SpecError(f"In {formula!r}, hsgp must stand alone. For a curve a group, give it by=.")
    if "offset" in text.calls(formula):
        raise SpecError("There is no offset(): give the term a narrow prior about 1.")
    return plain, smooths


def _each_level(formula: str, rows: pd.DataFrame) -> pd.DataFrame | None:
    """Rows with every level of what `C` and its like code, since they refuse data that lack one."""
    parts = text.predicting(text.describe(formula))
    coding = [part for part in parts if text.calls(part.source) & set(CODINGS)]
    columns = {name for part in coding for name in text.variables(part) if name in rows}
    return rows.drop_duplicates(sorted(columns)) if columns else None


def _evaluated(call: Any, rows: pd.DataFrame, scope: Scope) -> Any:
    return call.eval(rows, Environment([{"hsgp": Smooth}, TRANSFORMS, scope.namespace]))


def _case_weights(spec: Spec, frame: pd.DataFrame) -> np.ndarray:
    call = deepcopy(text.weights(spec.formula))
    try:
        weights = np.full(len(frame), _evaluated(call, frame, spec.scope), dtype=float)
    except Exception as error:  # formulae's errors share no base
        raise SpecError(f"Cannot read the weights of {spec.formula!r}: {error}") from error
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise SpecError(
            f"The weights of {spec.formula!r} must be finite, from 0 up, and not all 0."
        )
    return weights


def _combinations(frame: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """A code for each combination of the columns' values, in order of first appearance."""
    codes = np.zeros(len(frame), dtype=np.int64)
    for name in columns:
        more, levels = pd.factorize(frame[name])
        codes = pd.factorize(codes * len(levels) + more)[0]
    return codes


def _dense(matrix: Any, rows: int) -> np.ndarray:
    if matrix is None:
        return np.empty((rows, 0))
    values = matrix.design_matrix
    return np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=float)


def _term(name: str, term: Any, dim: str, columns: slice, factor: str | None = None) -> Term:
    width = columns.stop - columns.start
    categorical = any(c.kind == "categoric" for c in getattr(term, "components", []))
    labels = [str(label) for label in (term.levels if categorical else range(width))]
    has_dim = categorical or width > 1
    return Term(
        storable_name(name), labels, storable_name(dim) if has_dim else None, columns, factor
    )
