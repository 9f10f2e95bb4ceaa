"""SMI as a conditional independence test in causal-learn. It needs ``pip install ".[causal]"``."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from causallearn.utils.cit import CIT_Base, register_ci_test
from numpy.typing import NDArray

from .api.independence import smi_test
from .inputs.options import read_options
from .inputs.sample import warn
from .pipeline import read

NAME = "smi"
_DEFAULTS = {"rng": 0, "progress": False, "stop_after": 50}  # which alters no p-value below 0.05


def register() -> None:
    """Make ``"smi"`` a test that causal-learn's `pc`, `fci` and `cdnod` take.

    Their further keywords go to `smi_test`: a design such as ``clusters=``, or ``n_resamples=`` for a
    level below 0.005. Where a test is refused, a warning says why and the edge stays.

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
    def __init__(self, data: NDArray, cache_path: str | None = None, **options: Any) -> None:
        super().__init__(data, cache_path=cache_path)
        self._options: dict[str, Any] = _DEFAULTS | options
        if "given" in options:
            raise TypeError("causal-learn chooses what is given; add the covariates to the data.")
        # Faulty data or options fail here, so that a later refusal is of one test alone.
        read(data, data[:, 0], read_options(smi_test, self._options))
        smi_test(data[:, 0], data[:, -1], **self._options)
        described = repr(
            sorted((name, np.ravel(value).tolist()) for name, value in self._options.items())
        )
        self.check_cache_method_consistent(NAME, hashlib.sha256(described.encode()).hexdigest())

    def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
        x, y, z, key = self.get_formatted_XYZ_and_cachekey(X, Y, condition_set)
        if key not in self.pvalue_cache:
            self.pvalue_cache[key] = self._pvalue(x, y, z)
        return self.pvalue_cache[key]

    def _pvalue(self, x: list[int], y: list[int], z: list[int]) -> float:
        options: dict[str, Any] = self._options | {"given": self.data[:, z] if z else None}
        try:
            return smi_test(self.data[:, x], self.data[:, y], **options).pvalue
        except ValueError as error:
            warn(f"The edge of columns {x[0]} and {y[0]} stays, untested given {z}: {error}")
            return 0.0
