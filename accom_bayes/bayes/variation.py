"""What a fit says about conversations: how much they vary, and each one's own effects."""

from typing import Any

import numpy as np
import pandas as pd
import psutil
import xarray as xr

from accom_bayes.bayes.definition import Definition
from accom_bayes.bayes.engines.collapsed import Collapsed, likelihood_obstacle, residual_sd
from accom_bayes.bayes.engines.residuals import RESIDUAL_CORRELATIONS
from accom_bayes.bayes.matrices import CORRELATION, stacked
from accom_bayes.errors import SpecError
from accom_bayes.inference.estimate import COLUMNS, NUTS, summarise
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.results import Result
from accom_bayes.sentences import named


def variances(model: Definition, posterior: xr.Dataset) -> pd.DataFrame:
    matrices, components = model.matrices, []
    if model.spec.family == "gaussian" and not model.estimands.pooled:
        root = matrices.mean.root(posterior)
        sigma = matrices.predictors.get("sigma")
        for direction in model.estimands.directions:
            rows = (matrices.distinct["direction"] == direction).to_numpy()
            if model.residuals.paired:  # whose own-partner rows have the gap's residual
                rows = rows & (matrices.distinct["is_within"] == 1).to_numpy()
            weight = matrices.weight[rows] / matrices.weight[rows].sum()
            between = {
                term: ((weight @ z[rows] @ root) ** 2).sum(axis=-1)
                for term, (_, z) in model.estimands.columns.items()
            }
            typical = (weight @ sigma.x[rows])[None] if sigma else None
            residual = residual_sd(matrices, posterior, typical)[:, 0] ** 2
            components += [
                (direction, f"variance of {t}", v) for t, v in between.items() if v.any()
            ]
            for factor in matrices.groups if len(matrices.groups) > 1 else ():
                own = root * (matrices.mean.factors == factor)[:, None]
                for term, (_, z) in model.estimands.columns.items():
                    if (part := ((weight @ z[rows] @ own) ** 2).sum(axis=-1)).any():
                        components.append((direction, f"variance of {term} by {factor}", part))
            components.append((direction, "residual variance", residual))
            level = between.get("beta1") if model.residuals.paired else next(iter(between.values()))
            if level is not None and level.any():
                components.append((direction, "icc", level / (level + residual)))
    else:
        terms = [term for term in matrices.terms if term.factor]
        names = [name for term in terms for name in term.column_names]
        values = stacked(posterior, terms).T ** 2
        components += [("", f"variance of {n}", v) for n, v in zip(names, values, strict=True)]
    if CORRELATION in posterior and model.estimands.linear and len(model.estimands.directions) == 2:
        components += _across_directions(model, posterior)
    components += [
        ("both", named(r), posterior[r].values) for r in RESIDUAL_CORRELATIONS if r in posterior
    ]
    table = pd.DataFrame({"direction": d, "term": t, **summarise(v)} for d, t, v in components)
    return table.reindex(columns=["direction", "term", *COLUMNS]).assign(method=NUTS)


def _across_directions(
    model: Definition, posterior: xr.Dataset
) -> list[tuple[str, str, np.ndarray]]:
    """How each term's conversation effects correlate between the two directions."""
    matrices, components = model.matrices, []
    root = matrices.mean.root(posterior)
    weights = [
        matrices.weight * (matrices.distinct["direction"] == d).to_numpy()
        for d in model.estimands.directions
    ]
    for term, (_, z) in model.estimands.columns.items():
        a, b = (weight @ z @ root for weight in weights)
        if a.any() and b.any():
            r = (a * b).sum(axis=-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)
            components.append(("both", f"correlation of {term}", r))
    return components


def own_effects(model: Definition, posterior: xr.Dataset, rng: np.random.Generator) -> Result:
    matrices, frame = model.matrices, model.rows.frame
    if not model.estimands.linear or matrices.crossed or not matrices.nested:
        raise SpecError("Own effects need an identity link, and groups that are not crossed.")
    factor, group = matrices.nested[0], matrices.smallest_group
    unit = "conversation" if factor == "conversation" else "group"
    counts, beta = matrices.by_group(group), stacked(posterior, matrices.mean.common)
    varying = {
        term: columns
        for term, columns in model.estimands.columns.items()
        if term in ("beta1", "beta3", *SCORES) and columns[1].any()
    }
    if not varying:
        raise SpecError("In this model neither beta1 nor beta3 varies by conversation.")
    parts = []
    positive: dict[tuple[str, str], tuple[Any, int]] = {}
    for groups, effects in model.backend.group_effects(posterior, rng):
        for direction in model.estimands.directions:
            weights = counts[groups].multiply(
                (matrices.distinct["direction"] == direction).to_numpy()
            )
            total = weights.sum(axis=1)
            present = np.flatnonzero(total)
            for term, (x, z) in varying.items():
                x, z = ((weights @ m)[present] / total[present, None] for m in (x, z))
                draws = beta @ x.T + np.einsum("dgi,gi->dg", effects[:, present], z)
                lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
                summary = (draws.mean(axis=0), draws.std(axis=0, ddof=1), lower, upper)
                labels = {unit: groups[present], "direction": direction, "term": term}
                parts.append(pd.DataFrame(labels | dict(zip(COLUMNS, summary, strict=True))))
                above, seen = positive.get((direction, term), (0, 0))
                positive[direction, term] = (above + (draws > 0).sum(axis=1), seen + len(present))
    table = pd.concat(parts).sort_values(unit, kind="stable", ignore_index=True)
    if factor != "conversation":  # a group's number means nothing without its members
        members = frame[["conversation", "direction"]].assign(group=group).drop_duplicates()
        table = members.astype({"direction": str}).merge(table)
    if model.rows.ids is not None:
        table["conversation"] = model.rows.ids[table["conversation"]]
    shares = (
        pd.DataFrame(
            {"direction": d, "term": t, **summarise(above / seen)}
            for (d, t), (above, seen) in positive.items()
        )
        .drop(columns="p_direction")
        .assign(method=NUTS)
    )
    note = (
        "`share_positive` counts true effects, draw by draw, and not the estimates. It rests on "
        "their being normal, and is near a half where there is no effect."
    )
    return Result(f"Effects by {factor}", {"share_positive": shares, "effects": table}, [note])


def log_likelihood(model: Definition, posterior: xr.Dataset) -> xr.Dataset:
    """By conversation or cluster, where their effects integrate out; otherwise by exchange."""
    matrices, engine = model.matrices, model.backend
    if likelihood_obstacle(model.spec, matrices):
        name = "exchange"
        unit = matrices.frame.groupby(["conversation", "turn"]).ngroup().to_numpy()
    else:
        name = (matrices.nested or ["conversation"])[-1]
        unit = matrices.groups.get(name, matrices.conversation)
        engine = engine if isinstance(engine, Collapsed) else Collapsed(model.spec, matrices)
    shape = (posterior.sizes["chain"], posterior.sizes["draw"], unit.max() + 1)
    if (needed := 8 * np.prod(shape, dtype=float)) > psutil.virtual_memory().available / 4:
        raise SpecError(f"The log likelihood would take {needed / 1e9:.0f} GB: fit fewer draws.")
    if isinstance(engine, Collapsed):
        values = engine.log_likelihood(posterior)
    else:
        values = engine.log_density(posterior, unit, engine.effects)
    dims = ("chain", "draw", name)
    coords = {dim: range(size) for dim, size in zip(dims, shape, strict=True)}
    return xr.Dataset({model.spec.response: (dims, values.reshape(shape))}, coords)
