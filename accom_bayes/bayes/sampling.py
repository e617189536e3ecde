"""Running nutpie until it has converged, or saying that it has not."""

import ctypes
import logging
import secrets
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize

from accom_bayes.errors import ConvergenceError, InputError

log = logging.getLogger(__name__)

type Density = Callable[[np.ndarray], tuple[float, np.ndarray]]

MAX_RHAT = 1.01
MIN_ESS = 400
STATS = ["diverging", "energy", "depth", "n_steps", "step_size"]


@dataclass(frozen=True)
class Effort:
    """How hard the sampler works. `retries` bounds how often it may work harder."""

    draws: int = 1000
    tune: int = 300
    chains: int = 4
    target_accept: float = 0.85
    retries: int = 3

    def __post_init__(self) -> None:
        if self.chains < 2 or self.draws < 10 or self.tune < 10:
            raise InputError("Checking convergence takes at least 2 chains, 10 draws and 10 tune.")
        if not 0 < self.target_accept < 1:
            raise InputError(f"target_accept must be between 0 and 1, not {self.target_accept}.")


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
    """`draws` is (chain, draw, parameter); `stats` are the sampler's, each (chain, draw)."""

    draws: np.ndarray
    stats: dict[str, np.ndarray]
    diagnostics: Diagnostics


def diagnose(draws: np.ndarray, diverging: np.ndarray) -> Diagnostics:
    from arviz_stats.base import array_stats

    axes = {"chain_axis": 0, "draw_axis": 1}
    with np.errstate(all="ignore"):  # a stuck chain gives NaN, which fails every check
        return Diagnostics(
            float(np.max(array_stats.rhat(draws, **axes))),
            float(np.min(array_stats.ess(draws, method="bulk", **axes))),
            float(np.min(array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes))),
            int(np.sum(diverging)),
            *draws.shape[:2],
        )


def worst(several: Iterable[Diagnostics]) -> dict[str, Any]:
    """The least favourable value of each diagnostic."""
    each = [found.to_dict() for found in several]
    high = ("max_rhat", "divergences")
    return {name: (max if name in high else min)(d[name] for d in each) for name in each[0]}


def until_converged[T](
    attempt: Callable[[Effort], tuple[T, Diagnostics]], effort: Effort
) -> tuple[T, Diagnostics]:
    """Repeat `attempt` with more draws or smaller steps until its diagnostics pass."""
    while True:
        result, found = attempt(effort)
        if found.converged:
            return result, found
        if effort.retries <= 0:
            raise ConvergenceError(
                f"The sampler did not converge ({found}; a result needs R-hat at most {MAX_RHAT}, "
                f"ESS at least {MIN_ESS} and no divergence). Ask for more draws or a higher "
                "target_accept, drop group slopes from the formula, or give tighter priors."
            )
        log.info("Not converged yet (%s): sampling again.", found)
        effort = replace(effort, retries=effort.retries - 1)
        if found.divergences:
            effort = replace(effort, target_accept=1 - (1 - effort.target_accept) / 4)
        if not found.mixed:
            effort = replace(effort, draws=max(2 * effort.draws, 500), tune=2 * effort.tune)


def choose_seed(seed: int | None) -> int:
    return secrets.randbelow(2**31) if seed is None else seed


def run_nutpie(model: Any, effort: Effort, seed: int, cores: int, log_every: int = 10) -> Any:
    """One run of a compiled model. Without a terminal, progress comes every `log_every` seconds."""
    import nutpie

    return nutpie.sample(
        model,
        draws=effort.draws,
        tune=effort.tune,
        chains=effort.chains,
        target_accept=effort.target_accept,
        cores=cores,
        seed=seed,
        save_warmup=False,
        progress_bar=_show_progress(),
        progress_callback=_log_progress,
        progress_rate=500 if _show_progress() else 1000 * log_every,
    )


def _show_progress() -> bool:
    return log.isEnabledFor(logging.INFO) and sys.stderr.isatty()


def sample_density(
    logp_and_grad: Density,
    start: np.ndarray,
    *,
    seed: int,
    effort: Effort | None = None,
    constrain: Callable[[np.ndarray], np.ndarray] = np.asarray,
    cores: int = 1,
) -> Run:
    """Sample an unconstrained density whose coordinates are very roughly of unit scale.

    `constrain` maps (chain, draw, coordinate) to the parameters that are checked and returned.
    More than one core pays only for a costly density that releases the GIL.
    """
    from nutpie.compiled_pyfunc import from_pyfunc

    mode, scale = _laplace(logp_and_grad, start)
    size = len(mode)

    def whitened(z: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = logp_and_grad(mode + scale.dot(z))
        return value, gradient.dot(scale)

    def for_this_thread() -> Density:
        _keep_thread_state()
        return whitened

    model = from_pyfunc(
        size,
        for_this_thread,
        lambda *_: lambda z: {"z": z},
        [np.dtype("float64")],
        [(size,)],
        ["z"],
        make_initial_point_fn=lambda s: np.random.default_rng(s).uniform(-2, 2, size),
    )

    def attempt(effort: Effort) -> tuple[Run, Diagnostics]:
        trace = run_nutpie(model, effort, seed, cores)
        draws = constrain(mode + trace["posterior"]["z"].values @ scale.T)
        stats = {name: trace["sample_stats"][name].values for name in STATS}
        found = diagnose(draws, stats["diverging"])
        return Run(draws, stats, found), found

    return until_converged(attempt, effort or Effort())[0]


def _keep_thread_state() -> None:
    """Stop Python from building and freeing a state for nutpie's thread at every gradient.

    That took longer than the gradients did. The price is about 20 kB a thread, until exit.
    """
    if threading.current_thread() is not threading.main_thread():
        ctypes.pythonapi.PyGILState_Ensure()


def _log_progress(chains: list[Any]) -> None:
    """Without a terminal there is no bar, so a slow run reports in lines."""
    done = sum(c.finished_draws for c in chains) / sum(c.total_draws for c in chains)
    if not _show_progress() and done < 1 and sum(c.runtime_ms for c in chains) > 5000:
        log.info("Sampling: %.0f%%", 100 * done)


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
