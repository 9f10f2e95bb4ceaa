"""SMI as a conditional independence test in causal-learn. It needs ``pip install ".[causal]"``."""

import hashlib
import inspect
import traceback
from collections.abc import Iterable
from typing import Any

import numpy as np
from causallearn.utils.cit import CIT_Base, register_ci_test
from numpy.typing import NDArray

from .api.independence import smi_test
from .inputs.sample import complete_rows, warn
from .inputs.tables import read_table
from .runtime.version import VERSION

NAME = "smi"
_DEFAULTS = {"rng": 0, "progress": False, "stop_after": 50}  # which alters no p-value below 0.05
_TAIL_RESAMPLES = 999  # at least, that a tail is fitted to
_NO_EFFECT = "n_jobs", "progress"  # on a p-value
_MISSING_VALUE_SEARCHES = "mvpc_alg", "mvcdnod_alg"


def register() -> None:
    """Make ``"smi"`` a test that causal-learn's `pc`, `fci` and `cdnod` take.

    Their further keywords go to `smi_test`: a design such as ``clusters=``, or ``missing="drop"`` for
    test-wise deletion. Where a test is refused, a warning says why and the edge stays.

    A p-value is counted, unless it lies beyond the reach of the resamples by the tail of
    ``method="gamma"``. So any `alpha` can be used.

    Examples
    --------
    >>> import numpy as np, smitest
    >>> from causallearn.search.ConstraintBased.PC import pc
    >>> a, e, f = np.random.default_rng(0).standard_normal((3, 400))
    >>> smitest.causal.register()
    >>> found = pc(np.c_[a, a**2 + e, np.cos(2 * a) + f], indep_test="smi", show_progress=False)
    >>> found.G.graph[0].tolist(), found.G.graph[1, 2].item()
    ([0, -1, -1], 0)
    """
    register_ci_test(NAME, ConditionalTest)


class ConditionalTest(CIT_Base):
    method = NAME

    def __init__(self, data: NDArray, cache_path: str | None = None, **options: Any) -> None:
        super().__init__(data, cache_path=cache_path)
        self._options: dict[str, Any] = _DEFAULTS | options
        if "given" in options:
            raise TypeError("causal-learn chooses what is given; add the covariates to the data.")
        _refuse_missing_value_search()
        # Faulty data or options fail here, so that a later refusal is of one test alone.
        table = read_table(data, "data", indicators=False)
        complete_rows([table], options.get("missing", "raise"))
        smi_test(data[:, 0], data[:, -1], **self._options)
        self._digest = _digest(table.values, self._options)

    def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
        x, y, z, columns = self.get_formatted_XYZ_and_cachekey(X, Y, condition_set)
        # causal-learn takes a cache of any test and options, and compares only the data's corners.
        key = f"{NAME} {self._digest} {columns}"
        if key not in self.pvalue_cache:
            try:
                self.pvalue_cache[key] = self._pvalue(x, y, z)
            except ValueError as error:
                warn(f"The edge of columns {x[0]} and {y[0]} stays, untested given {z}: {error}")
                return 0.0
        return self.pvalue_cache[key]

    def _pvalue(self, x: list[int], y: list[int], z: list[int]) -> float:
        """The test is not told alpha, so its p-value must have no floor."""
        sides = self.data[:, x], self.data[:, y]
        options: dict[str, Any] = self._options | {"given": self.data[:, z] if z else None}
        count = max(options.get("n_resamples", 0), _TAIL_RESAMPLES)
        # Most tests in a search are of true edges, so the tail comes first and is mostly enough.
        tail_options: dict[str, Any] = options | {"method": "gamma", "n_resamples": count}
        tail = smi_test(*sides, **tail_options).pvalue
        return tail if tail < 1 / (1 + count) else smi_test(*sides, **options).pvalue


def _refuse_missing_value_search() -> None:
    """causal-learn does not tell a test which search it serves, so the call stack must."""
    callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(inspect.currentframe())}
    if callers.intersection(_MISSING_VALUE_SEARCHES):
        raise ValueError(
            "With mvpc=True or mvcdnod=True, causal-learn tests every edge again by Fisher's z, "
            'which removes the nonlinear ones. Leave that out, and pass missing="drop" to run each '
            "test on the rows that are complete for it."
        )


def _digest(values: NDArray, options: dict[str, Any]) -> str:
    """Of all that decides a p-value, but for the columns tested."""
    settings = {k: np.ravel(v).tolist() for k, v in sorted(options.items()) if k not in _NO_EFFECT}
    described = repr((VERSION, values.shape, settings)).encode()
    return hashlib.sha256(described + values.tobytes()).hexdigest()[:16]
