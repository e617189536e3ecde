"""A fit as one NetCDF file of numbers and JSON: no pickle, no text, no one's id."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Self

import pandas as pd
import xarray as xr

from accom_bayes import __version__
from accom_bayes.bayes.definition import Definition
from accom_bayes.bayes.engines.sampling import Diagnostics
from accom_bayes.bayes.rows import Rows
from accom_bayes.bayes.spec import Spec
from accom_bayes.errors import InputError
from accom_bayes.output import PathLike, atomic
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.plan import Effort

FORMAT_VERSION = 2
_LIBRARIES = ("arviz", "bambi", "formulae", "numba", "numpy", "nutpie", "pandas", "pymc", "xarray")


@dataclass(repr=False, eq=False)
class Trace:
    """One model's converged posterior. `idata` is a plain ArviZ tree."""

    model: Definition
    idata: xr.DataTree
    diagnostics: Diagnostics
    seed: int
    effort: Effort

    @classmethod
    def sampled(cls, model: Definition, seed: int, effort: Effort) -> Self:
        run = model.backend.sample(seed, effort)
        idata = run.idata
        idata["posterior"] = run.posterior.assign(model.estimands.variables(run.posterior))
        return cls(model, idata, run.diagnostics, seed, effort)


def write(path: PathLike, main: Trace, scores: Mapping[str, Trace], why_no_uptake: str) -> None:
    groups, records = _groups(main, ""), _record(main, "")
    for score, part in scores.items():
        groups |= _groups(part, f"{score}_")
        records |= _record(part, f"{score}_")
    versions = {"accom_bayes": __version__} | {name: version(name) for name in _LIBRARIES}
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {
        "accom_format_version": FORMAT_VERSION,
        "versions": json.dumps(versions),
        "lexicon_hash": main.model.rows.about.get("features", {}).get("lexicon_hash", ""),
        "why_no_uptake": why_no_uptake,
        **records,
    }
    packed = {
        f"/{name}": {key: {"zlib": True, "complevel": 1} for key in group.data_vars}
        for name, group in groups.items()
        if name.endswith("_data")
    }
    with atomic(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf", encoding=packed)


def read[T: Trace](path: PathLike, kind: type[T]) -> tuple[T, dict[str, T], str]:
    """What `write` was given."""
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not a whole NetCDF file: name a saved fit.") from error
    found = tree.attrs.get("accom_format_version")
    if found is None:
        raise InputError(f"{path} is NetCDF, but not a fit that accom_bayes saved.")
    if found > FORMAT_VERSION:
        raise InputError(f"{path} has trace format {found}: upgrade accom_bayes to read it.")
    try:
        main, why = _restore(tree, "", kind), tree.attrs["why_no_uptake"]
        scores = {s: _restore(tree, f"{s}_", kind) for s in SCORES if f"{s}_posterior" in tree}
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a damaged fit ({error!r}): fit it again.") from error
    if found == 1 and (scores or main.model.spec.response == "uptake"):
        why = "This fit was saved without net uptake: fit the conversations again."
    return main, scores, why


def _groups(fit: Trace, prefix: str) -> dict[str, xr.Dataset]:
    data = xr.Dataset()
    for name, column in fit.model.rows.frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = {
                "levels": json.dumps(list(column.cat.categories)),
                "ordered": int(column.cat.ordered),
            }
            data[name] = ("__obs__", column.cat.codes.to_numpy(), levels)
        else:
            data[name] = ("__obs__", column.to_numpy())
    response = fit.model.spec.response
    groups = {name: fit.idata[name].to_dataset() for name in ("posterior", "sample_stats")}
    groups |= {"observed_data": data[[response]], "constant_data": data.drop_vars(response)}
    return {prefix + name: group for name, group in groups.items()}


def _record(fit: Trace, prefix: str) -> dict[str, str | int]:
    spec = fit.model.spec.model_dump()
    record: dict[str, str | int] = {
        "priors": json.dumps(spec.pop("priors")),
        "spec": json.dumps(spec),
        "engine": fit.model.engine,
        "seed": fit.seed,
        "effort": fit.effort.model_dump_json(exclude_unset=True),
        "diagnostics": json.dumps(asdict(fit.diagnostics)),
        "about": json.dumps(fit.model.rows.about),
    }
    return {prefix + key: value for key, value in record.items()}


def _restore[T: Trace](tree: xr.DataTree, prefix: str, kind: type[T]) -> T:
    spec, priors, about, diagnostics = (
        json.loads(tree.attrs[prefix + key]) for key in ("spec", "priors", "about", "diagnostics")
    )
    columns = {}
    for group in ("observed_data", "constant_data"):
        for name, variable in tree[prefix + group].data_vars.items():
            columns[name] = variable.values
            if "levels" in variable.attrs:
                levels, ordered = json.loads(variable.attrs["levels"]), variable.attrs["ordered"]
                columns[name] = pd.Categorical.from_codes(variable.values, levels, bool(ordered))
    rows = Rows(pd.DataFrame(columns), about)
    model = Definition(rows, Spec(**spec, priors=priors), tree.attrs[f"{prefix}engine"])
    groups = {name: tree[prefix + name].to_dataset() for name in ("posterior", "sample_stats")}
    seed = int(tree.attrs[f"{prefix}seed"])
    effort = Effort(**json.loads(tree.attrs.get(f"{prefix}effort", "{}")))
    return kind(model, xr.DataTree.from_dict(groups), Diagnostics(**diagnostics), seed, effort)
