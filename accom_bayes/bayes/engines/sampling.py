"""Running nutpie until it has converged, or saying that it has not."""

import ctypes
import logging
import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import xarray as xr
from scipy import optimize

from accom_bayes import progress
from accom_bayes.bayes.engines import native
from accom_bayes.errors import ConvergenceError
from accom_bayes.plan import Effort

log = logging.getLogger(__name__)

type Density = Callable[[np.ndarray], tuple[float, np.ndarray]]

MAX_RHAT = 1.01
MIN_ESS = 400
_STATS = ["diverging", "energy", "depth", "n_steps", "step_size"]


@dataclass(frozen=True)
class Diagnostics:
    max_rhat: float
    min_ess_bulk: float
    min_ess_tail: float
    divergences: int
    chains: int
    draws: int

    @property
    def mixed(self) -> bool:
        return self.max_rhat <= MAX_RHAT and min(self.min_ess_bulk, self.min_ess_tail) >= MIN_ESS

    @property
    def converged(self) -> bool:
        return self.mixed and self.divergences == 0

    def to_dict(self) -> dict[str, Any]:
        return {"converged": self.converged, **asdict(self)}

    def __str__(self) -> str:
        return (
            f"R-hat at most {self.max_rhat:.3f}, bulk ESS at least {self.min_ess_bulk:.0f}, tail "
            f"ESS at least {self.min_ess_tail:.0f}, {self.divergences} divergences in "
            f"{self.chains} chains of {self.draws}"
        )


@dataclass(frozen=True)
class Run:
    posterior: xr.Dataset
    stats: xr.Dataset
    diagnostics: Diagnostics

    @classmethod
    def of(
        cls, posterior: xr.Dataset, stats: xr.Dataset, checked: xr.Dataset | None = None
    ) -> "Run":
        """Diagnose every variable but single groups' effects, or those `checked`.

        Among thousands of those, one would fail by chance. They are most of a trace's size, too.
        """
        from arviz_stats.base import array_stats

        shape, axes = stats["diverging"].shape, {"chain_axis": 0, "draw_axis": 1}
        groups = [dim for dim in posterior.dims if str(dim).endswith("__factor_dim")]
        variables = (posterior.drop_dims(groups) if checked is None else checked).data_vars.values()
        effects = {n: v for n, v in posterior.items() if set(v.dims) & set(groups)}
        posterior = posterior.assign({n: v.astype("float32") for n, v in effects.items()})
        draws = np.concatenate([v.values.reshape(*shape, -1) for v in variables], axis=-1)
        with np.errstate(all="ignore"):  # a stuck chain gives NaN, which fails every check
            found = Diagnostics(
                float(np.max(array_stats.rhat(draws, **axes))),
                float(np.min(array_stats.ess(draws, method="bulk", **axes))),
                float(np.min(array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes))),
                int(stats["diverging"].sum()),
                *shape,
            )
        return cls(posterior, stats, found)

    @property
    def idata(self) -> xr.DataTree:
        return xr.DataTree.from_dict({"posterior": self.posterior, "sample_stats": self.stats})


def worst(several: Iterable[Diagnostics]) -> dict[str, Any]:
    """The least favourable value of each diagnostic."""
    each = [found.to_dict() for found in several]
    high = ("max_rhat", "divergences")
    return {name: (max if name in high else min)(d[name] for d in each) for name in each[0]}


def until_converged(attempt: Callable[[Effort], Run], effort: Effort) -> Run:
    """Repeat `attempt` with more draws or smaller steps until its diagnostics pass."""
    while not (found := (run := attempt(effort)).diagnostics).converged:
        if effort.retries <= 0:
            raise ConvergenceError(
                f"The sampler did not converge ({found}; a result needs R-hat at most {MAX_RHAT}, "
                f"ESS at least {MIN_ESS} and no divergence). Ask for more draws or a higher "
                "target_accept, drop group slopes from the formula, or give tighter priors.",
                run.idata,
            )
        log.info("Not converged yet (%s): sampling again.", found)
        effort = effort.but(retries=effort.retries - 1)
        if found.divergences:
            effort = effort.but(target_accept=1 - (1 - effort.target_accept) / 4)
        if not found.mixed:
            effort = effort.but(draws=max(2 * effort.draws, 500), tune=2 * effort.tune)
    return run


def run_nutpie(
    model: Any, effort: Effort, seed: int, *, threaded: bool = True, bar: bool = False
) -> tuple[xr.Dataset, xr.Dataset]:
    """The posterior and the sampler's statistics, from one run of a compiled model."""
    import nutpie

    raw = getattr(model, "shape_info", [None])[0] == ["x"]  # as `native.model` makes them
    # Blocking, nutpie would swallow Ctrl-C and return the draws so far.
    sampler = nutpie.sample(
        model,
        **effort.model_dump(exclude={"retries"}),
        cores=min(effort.chains, psutil.cpu_count() or 1) if threaded else 1,
        seed=seed,
        save_warmup=False,
        blocking=False,
        return_raw_trace=raw,
        progress_bar=bar and progress.shown(),
    )
    try:
        trace = sampler.wait()
    except BaseException:
        sampler.cancel()
        raise
    if raw:
        return _from_arrow(effort.draws, *trace.get_arrow_trace())
    posterior, stats = (trace[group].to_dataset() for group in ("posterior", "sample_stats"))
    return posterior.drop_attrs(), stats[_STATS].drop_attrs()


def _from_arrow(size: int, draws: list[Any], stats: list[Any]) -> tuple[xr.Dataset, xr.Dataset]:
    """Quicker than nutpie's own conversion, which also builds the warm-up's tables."""
    draws, stats = ([pa.record_batch(chain)[-size:] for chain in each] for each in (draws, stats))
    x = [chain["x"].flatten().to_numpy().reshape(size, -1) for chain in draws]
    axes = {"chain": range(len(x)), "draw": range(size)}
    kept = {name: ([*axes], np.stack([chain[name] for chain in stats])) for name in _STATS}
    return xr.Dataset({"x": ([*axes, "coordinate"], np.stack(x))}, axes), xr.Dataset(kept, axes)


def compiled(density: Any, size: int, spread: float, mode: np.ndarray, scale: np.ndarray) -> Any:
    """A density as a nutpie model of the one variable `x`, whose chains start within `spread`.

    It is sampled at `mode + scale @ x`. One with an `entry` runs without Python, and only its
    first coordinates need be whitened.
    """
    from nutpie.compiled_pyfunc import from_pyfunc

    def start(seed: int) -> np.ndarray:
        return np.random.default_rng(seed).uniform(-spread, spread, size)

    if hasattr(density, "entry"):
        return native.model(density.entry, density.data, size, start, mode, scale)

    def whitened(z: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(mode + scale.dot(z))
        return value, gradient.dot(scale) if math.isfinite(value) else np.zeros_like(z)

    def for_this_thread() -> Density:
        _keep_thread_state()
        return whitened

    kept = ([np.dtype("float64")], [(size,)], ["x"])
    return from_pyfunc(
        size, for_this_thread, lambda *_: lambda x: {"x": x}, *kept, make_initial_point_fn=start
    )


def sample_density(
    density: Density,
    start: np.ndarray,
    label: Callable[[np.ndarray], xr.Dataset],
    seed: int,
    effort: Effort,
) -> Run:
    """Sample an unconstrained density whose coordinates are very roughly of unit scale.

    `label` maps (chain, draw, coordinate) to the parameters that are checked and returned.
    """
    few = getattr(density, "few", len(start))

    def of_few(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(np.r_[x, start[few:]] if few < len(start) else x)
        return value, gradient[:few]

    mode, scale = _laplace(of_few, start[:few])
    model = compiled(density, len(start), 2, mode, scale)

    def attempt(effort: Effort) -> Run:
        posterior, stats = run_nutpie(model, effort, seed, threaded=hasattr(density, "entry"))
        x = posterior["x"].values
        x[..., :few] = mode + x[..., :few] @ scale.T
        return Run.of(label(x), stats)

    return until_converged(attempt, effort)


def _keep_thread_state() -> None:
    """Stop Python from building and freeing a state for nutpie's thread at every gradient.

    Without this a fit takes over twice as long, and nutpie has no setting for it. The price is
    about 20 kB a thread, until exit.
    """
    if threading.current_thread() is not threading.main_thread():
        ctypes.pythonapi.PyGILState_Ensure()


def _laplace(density: Density, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mode and a square root of the covariance there.

    Sampling in those coordinates needs few steps a draw and little tuning. It is a linear change
    of variables, so a poor approximation costs time and never accuracy.
    """
    base = density(start)[0]

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(x)
        return (base - value, -gradient) if np.isfinite(value) else (1e300, np.zeros_like(x))

    mode = optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x
    steps = 1e-4 * np.eye(len(mode))
    hessian = np.array([density(mode - h)[1] - density(mode + h)[1] for h in steps]) / 2e-4
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    # The symmetric root keeps axes close to the parameters, which suits a diagonal mass matrix.
    return mode, (vectors / np.sqrt(np.maximum(np.abs(values), 1e-4))) @ vectors.T
