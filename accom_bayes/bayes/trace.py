"""A fit as one NetCDF file of numbers and JSON: no pickle, no text, no one's id."""

import io
import json
import mmap
import re
import struct
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import h5py
import pandas as pd
import xarray as xr

from accom_bayes import __version__, checksum
from accom_bayes.bayes.definition import Definition
from accom_bayes.bayes.engines.sampling import Diagnostics
from accom_bayes.bayes.matrices import stacked
from accom_bayes.bayes.rows import Rows
from accom_bayes.bayes.spec import Spec
from accom_bayes.corpus.labels import Key, check_formulas, flat, present, relabelled
from accom_bayes.errors import InputError
from accom_bayes.features.lexicon import without_file_names
from accom_bayes.output import PathLike, atomic, check_type
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.plan import Effort

FORMAT_VERSION = 2
ENDINGS = (".nc",)
ROWS = "__obs__"
_DRAWS = ("posterior", "sample_stats", "posterior_predictive", "log_likelihood")
_HEAP = b"GCOL\x01\0\0\0"
_RECORDED = ("measure", "baseline", "pairs", "conversations", "clusters", "notes", "left_out")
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

    def relabelled(self, key: Key) -> Self:
        """With the key's labels in its rows and coordinates, and none recorded as private."""
        rows, spec = self.model.rows, self.model.spec
        check_formulas(spec.formulas, key)
        if not (labels := flat(present(rows.frame, key))):
            return self
        values = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
        # A label stands alone, or among others as in `term[a, b]` and `a:b`.
        pattern = re.compile(rf"(?:^|(?<=[\[:])|(?<=, ))({values})(?=$|[\],:])")
        posterior = self.idata["posterior"].to_dataset()
        coords = {
            dim: [pattern.sub(lambda found: labels[found[1]], text) for text in coord.values]
            for dim, coord in posterior.coords.items()
            if coord.dtype.kind in "OUT"
        }
        idata = self.idata.copy()
        idata["posterior"] = posterior.assign_coords(coords)
        about: dict[str, Any] = rows.about | {"private": {}}
        if "placebo" in about:  # in format 1, rows of a direction, a term and a value
            about["placebo"] = [[labels.get(row[0], row[0]), *row[1:]] for row in about["placebo"]]
        neutral = Rows(relabelled(rows.frame, key), about, rows.ids)
        return replace(self, model=Definition(neutral, spec, self.model.engine), idata=idata)


def write(
    path: PathLike, main: Trace, scores: Mapping[str, Trace], why_no_uptake: str, overwrite: bool
) -> None:
    check_type(path, ENDINGS, "a saved fit")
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
    with atomic(path, overwrite) as scratch:
        write_netcdf(tree, scratch)


def write_netcdf(tree: xr.DataTree, scratch: Path) -> None:
    """With checksums: HDF5's own on each array, and ours on the whole."""
    checked = {"zlib": True, "complevel": 1, "fletcher32": True}
    encoding = {group.path: dict.fromkeys(group.data_vars, checked) for group in tree.subtree}
    # Made in memory, because HDF5 ends the process if a write of its own fails.
    content = io.BytesIO()
    tree.to_netcdf(content, engine="h5netcdf", encoding=encoding)
    with scratch.open("wb") as file:
        file.write(content.getvalue())
        file.write(checksum.BLANK)  # past the end that HDF5 records, where no reader looks
    checksum.seal(scratch)


def read[T: Trace](path: PathLike, kind: type[T]) -> tuple[T, dict[str, T], str]:
    """What `write` was given."""
    checksum.verify(Path(path), "Fit it again, or restore it from a copy.")
    try:
        _check_heaps(Path(path))
        with h5py.File(path) as file:  # h5netcdf prints a traceback if it fails on these
            dict(file.attrs)
        tree = xr.load_datatree(path, engine="h5netcdf")
    except Exception as error:  # damage shows as almost any of the built-in errors
        raise InputError(f"{path} is not a whole NetCDF file: it is damaged, or no fit.") from error
    found = tree.attrs.get("accom_format_version")
    if found is None:
        raise InputError(f"{path} is NetCDF, but not a fit that accom_bayes saved.")
    if found not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{path} has trace format {found}: upgrade accom_bayes to read it.")
    try:
        main, why = _restore(tree, "", kind), tree.attrs["why_no_uptake"]
        scores = {s: _restore(tree, f"{s}_", kind) for s in SCORES if f"{s}_posterior" in tree}
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is a damaged fit ({error!r}): fit it again.") from error
    if found == 1 and (scores or main.model.spec.response == "uptake"):
        why = "This fit was saved without net uptake: fit the conversations again."
    return main, scores, why


def _check_heaps(path: Path) -> None:
    """HDF5 loops for ever on zeros in a heap of strings, and format 1 has no checksum to say so."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(_HEAP)
        while start >= 0:
            at, end = start + 16, start + struct.unpack_from("<Q", data, start + 8)[0]
            while at + 16 <= end:
                index, size = struct.unpack_from("<H6xQ", data, at)
                if not (index or size):
                    raise ValueError("a heap is damaged")
                at += 16 + -(-size // 8) * 8 if index else size
            start = data.find(_HEAP, start + 1)


def _groups(fit: Trace, prefix: str) -> dict[str, xr.Dataset]:
    data = xr.Dataset()
    for name, column in fit.model.rows.frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = {
                "levels": json.dumps(list(column.cat.categories)),
                "ordered": int(column.cat.ordered),
            }
            data[name] = (ROWS, column.cat.codes.to_numpy(), levels)
        else:
            data[name] = (ROWS, column.to_numpy())
    response = fit.model.spec.response
    groups = {name: fit.idata[name].to_dataset() for name in _DRAWS if name in fit.idata}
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
    without_file_names(about)
    columns = {}
    for group in ("observed_data", "constant_data"):
        for name, variable in tree[prefix + group].data_vars.items():
            columns[name] = variable.values
            if "levels" in variable.attrs:
                levels, ordered = json.loads(variable.attrs["levels"]), variable.attrs["ordered"]
                columns[name] = pd.Categorical.from_codes(variable.values, levels, bool(ordered))
    rows = Rows(pd.DataFrame(columns), about | {key: about[key] for key in _RECORDED})
    model = Definition(rows, Spec(**spec, priors=priors), tree.attrs[f"{prefix}engine"])
    names = [*_DRAWS[:2], *(name for name in _DRAWS[2:] if prefix + name in tree)]
    names += ["observed_data"] * ("posterior_predictive" in names)
    groups = {name: tree[prefix + name].to_dataset() for name in names}
    seed = int(tree.attrs[f"{prefix}seed"])
    stacked(groups["posterior"], model.matrices.terms)  # raises if a term's draws are missing
    effort = Effort(**json.loads(tree.attrs.get(f"{prefix}effort", "{}")))
    return kind(model, xr.DataTree.from_dict(groups), Diagnostics(**diagnostics), seed, effort)
