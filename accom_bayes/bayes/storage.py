"""A fit as one NetCDF file of numbers and JSON: no pickle, no text, no one's id."""

import json
from dataclasses import asdict
from importlib.metadata import version

import pandas as pd
import xarray as xr

from accom_bayes import __version__
from accom_bayes.bayes.fit import Fit
from accom_bayes.bayes.model import Model
from accom_bayes.bayes.rows import Rows
from accom_bayes.bayes.sampling import Diagnostics
from accom_bayes.bayes.spec import Spec
from accom_bayes.errors import InputError
from accom_bayes.output import PathLike, atomic
from accom_bayes.pairs.uptake import SCORES

FORMAT_VERSION = 2
_LIBRARIES = ("arviz", "bambi", "formulae", "numba", "numpy", "nutpie", "pandas", "pymc", "xarray")


def save(fit: Fit, path: PathLike) -> None:
    groups, records = _groups(fit, ""), _record(fit, "")
    for score, part in fit.scores.items():
        groups |= _groups(part, f"{score}_")
        records |= _record(part, f"{score}_")
    versions = {"accom_bayes": __version__} | {name: version(name) for name in _LIBRARIES}
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {
        "accom_format_version": FORMAT_VERSION,
        "versions": json.dumps(versions),
        "lexicon_hash": fit.model.rows.about.get("features", {}).get("lexicon_hash", ""),
        "why_no_uptake": fit.why_no_uptake,
        **records,
    }
    packed = {
        f"/{name}": {key: {"zlib": True, "complevel": 1} for key in group.data_vars}
        for name, group in groups.items()
        if name.endswith("_data")
    }
    with atomic(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf", encoding=packed)


def load(path: PathLike) -> Fit:
    """Open a fit that `Fit.save` wrote. Nothing is sampled again."""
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
        fit = _restore(tree, "")
        fit.why_no_uptake = tree.attrs["why_no_uptake"]
        fit.scores = {s: _restore(tree, f"{s}_") for s in SCORES if f"{s}_posterior" in tree}
        if found == 1 and "uptake" in fit.draws(fit.directions[0]):
            fit.why_no_uptake = (
                "This fit was saved without net uptake: fit the conversations again."
            )
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a damaged fit ({error!r}): fit it again.") from error
    return fit


def _groups(fit: Fit, prefix: str) -> dict[str, xr.Dataset]:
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


def _record(fit: Fit, prefix: str) -> dict[str, str | int]:
    spec = asdict(fit.model.spec)
    record: dict[str, str | int] = {
        "priors": json.dumps(spec.pop("priors")),
        "spec": json.dumps(spec),
        "engine": fit.model.engine,
        "seed": fit.seed,
        "diagnostics": json.dumps(asdict(fit.diagnostics)),
        "about": json.dumps(fit.model.rows.about),
    }
    return {prefix + key: value for key, value in record.items()}


def _restore(tree: xr.DataTree, prefix: str) -> Fit:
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
    model = Model.from_rows(rows, Spec(**spec, priors=priors), tree.attrs[f"{prefix}engine"])
    groups = {name: tree[prefix + name].to_dataset() for name in ("posterior", "sample_stats")}
    seed = int(tree.attrs[f"{prefix}seed"])
    return Fit(model, xr.DataTree.from_dict(groups), Diagnostics(**diagnostics), seed)
