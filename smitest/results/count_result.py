"""The result of testing a model of counts."""

from dataclasses import dataclass, field, fields, replace
from typing import ClassVar

import numpy as np

from ..designs.models.counts import CHECKS
from ..estimators.links import HOLDS_ITS_OWN
from .independence_result import NAMING_LEVEL, IndependenceResult


@dataclass(frozen=True, eq=False, kw_only=True)
class CountModelResult(IndependenceResult):
    """An `IndependenceResult` whose `components` end with "overdispersion" and "excess zeros"."""

    _fault: str | None = field(default=None, repr=False)  # the check that explains the counts

    _alternative: ClassVar[str] = "they are dependent, or there is overdispersion or excess zeros"

    @classmethod
    def of(cls, result: IndependenceResult, fault: str | None) -> "CountModelResult":
        values = {entry.name: getattr(result, entry.name) for entry in fields(result)}
        # The pooled statistic is no estimate of SMI, even where the KSG statistic would be one.
        smi = None if result._smi is None else np.nan
        return replace(cls(**values), statistic_name="pooled evidence", _smi=smi, _fault=fault)

    def _findings(self) -> list[str]:
        """A wrong mean also spreads the counts, so dependence comes first if it holds its own."""
        checks = {row.component: row for row in self._components if row.component in CHECKS}
        others = tuple(row for row in self._components if row.component not in CHECKS)
        dependence = IndependenceResult._findings(replace(self, _components=others))
        if self._fault is None:
            return dependence
        fault = f"{self._fault} ({CHECKS[self._fault]})"
        if not (found := [row.evidence for row in others if row.pvalue <= NAMING_LEVEL]):
            return [f"Main finding: {fault}."]
        if max(found) >= HOLDS_ITS_OWN * max(row.evidence for row in checks.values()):
            return [*dependence, f"Also found: {fault}, which a wrong mean can cause."]
        return [f"Main finding: {fault}.", "The residuals also depend on the regressors."]
