"""Decide which stored trials still hold, by running a few of them again."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.sample import warn
from ..runtime.version import VERSION
from . import format_1
from .checkpoint import Checkpoint
from .ledger import BUILT_NULL, EFFECT, Cell, Ledger, Place, Record, Version
from .pilot.generator import Pilot
from .scenarios import Scenario
from .sketches import same_sketch, sketch
from .trials import Trials

_DRAWS, _TESTS = 20, 4  # replayed for each cell, under the effect and under the null
_RANDOM_TESTS, _RANDOM_SLACK = 60, 2.0  # replays of a random test; the gap allowed over their own
_LEANING = 3.5  # standard errors of a sign test
_ROUNDING = 1e-4  # another processor sums the default test's float32 in another order


@dataclass
class Replay:
    """`cells` are those of this call."""

    store: Checkpoint
    trials: Trials
    cells: dict[str, Cell]

    def usable(self, wanted: list[Place]) -> tuple[Ledger, dict[str, Version]]:
        """The stored trials, and the version with which each test can go on, if any.

        A changed draw is refused. A changed test starts afresh, and its old trials stay on disk.
        """
        ledger = self.store.read(self._may_hold)
        if self.store.orphans:
            ledger.add(self._adopt_orphans(ledger))
        # A stored cell outside this call is replayed too, unless a parameter may not be as stored.
        self._known = {k: c for k, c in ledger.cells.items() if self._drawable(c)} | self.cells
        self._check_draws(ledger)
        self._drop_unsound_format_1(ledger)
        versions = {}
        for name in self.trials.tests:
            stored = reversed(ledger.versions(name))
            if same := next((v for v in stored if self._repeats(name, ledger.records[v])), None):
                versions[name] = same
        drawn_alike = bool(versions) or self._draws_are_known(ledger)
        for name, test in self.trials.tests.items():
            # A finished study of one of our own tests stands as the older package ran it.
            for version in ledger.versions(name) if drawn_alike and name not in versions else ():
                older = version.package != VERSION and test == self._own_name(version)
                if older and all(place in ledger.records[version] for place in wanted):
                    versions[name] = version
        return ledger, versions

    def _may_hold(self, part: Ledger) -> bool:
        """A pilot's population is the package's own fit, so another version's starts afresh."""
        cells = [self.cells.get(key, cell) for key, cell in part.cells.items()]
        named = self.trials.draws if isinstance(self.trials.draws, dict) else None
        draws = [
            named.get(cell.get("scenario", "")) if named else self.trials.draws for cell in cells
        ]
        older = any(version.package != VERSION for version in part.records)
        return not (older and any(isinstance(draw, Pilot) for draw in draws))

    def _own_name(self, version: Version) -> str:
        """The statistic that a stored test was, if it was one of ours."""
        if self.store.described and version.package == format_1.PACKAGE:
            return dict(self.store.described["tests"])[version.test]
        return version.test

    def _drawable(self, cell: Cell) -> bool:
        texts = {name for name, value in cell.items() if isinstance(value, str)}
        if isinstance(self.trials.draws, dict):
            return texts == {"scenario"} and cell["scenario"] in self.trials.draws
        return not texts

    def _replayable(self, place: Place) -> bool:
        return place.cell in self._known and place.role in (EFFECT, self.trials.null_role)

    def _check_draws(self, ledger: Ledger) -> None:
        counts: dict[tuple[str, str], int] = defaultdict(int)
        for place in filter(self._replayable, ledger.sketches):
            counts[place.cell, place.role] += 1
            if counts[place.cell, place.role] <= _DRAWS and not self._same_data(ledger, place):
                name = "draw" if place.role == EFFECT else "null"
                raise self.store.refusal(
                    f"{name} gives other data in trial {place.trial}, though it must take all its "
                    "randomness from rng"
                )

    def _same_data(self, ledger: Ledger, place: Place) -> bool:
        try:
            data = self.trials.data(self._known[place.cell], place)
        except Exception:  # it no longer takes this cell's parameters
            return False
        return data is not None and same_sketch(ledger.sketches[place], sketch(data))

    def _draws_are_known(self, ledger: Ledger) -> bool:
        """Format 1 has too weak a digest for any draw but a scenario's."""
        sketched = {place.cell for place in ledger.sketches}
        return all(
            key in sketched or isinstance(self.trials.draw_of(cell), Scenario)
            for key, cell in self.cells.items()
        )

    def _drop_unsound_format_1(self, ledger: Ledger) -> None:
        """Its pilots were subsampled, and its null always took y from a second draw."""
        if not self.store.described:
            return
        unsound = set()
        keys = format_1.described_cells(self.store.described)
        for key, digest in zip(keys, self.store.described["draw"], strict=True):
            if cell := self._known.get(key):
                draw = self.trials.draw_of(cell)
                first, second = (self.trials.drawn(draw, cell, 0, p) for p in ("trial", "null"))
                if isinstance(draw, Pilot):
                    unsound |= {(key, EFFECT), (key, BUILT_NULL)}
                elif not first.options and format_1.digest(first) != digest:
                    raise self.store.refusal("draw gives other data in trial 0")
                null = self.trials.data(cell, Place(key, BUILT_NULL, 0))
                if null is None or sketch(null) != sketch(first._replace(y=second.y)):
                    unsound.add((key, BUILT_NULL))
        for version, records in ledger.records.items():
            if version.package == format_1.PACKAGE:
                ledger.records[version] = {p: r for p, r in records.items() if p[:2] not in unsound}

    def _adopt_orphans(self, ledger: Ledger) -> Ledger:
        """Read undescribed trials as this call's, and store again those that replay."""
        self._known = self.cells
        found = format_1.read_trials(self.store.folder, self.cells, self.trials.tests)
        adopted = Ledger()
        for version, records in found.records.items():
            if not ledger.versions(version.test) and self._repeats(version.test, records):
                adopted.records[version._replace(package=VERSION)] = records
        for position, (key, cell) in enumerate(self.cells.items() if adopted.records else ()):
            rows = {v: {p: r[p] for p in r if p.cell == key} for v, r in adopted.records.items()}
            self.store.save(key, cell, position, Ledger(records=rows))
        return adopted

    def _repeats(self, name: str, records: dict[Place, Record]) -> bool:
        groups = defaultdict(list)
        for place in filter(self._replayable, records):
            groups[place[:2]].append(place)
        for places in groups.values():
            # From the least p-value to the largest, and then any failure
            places.sort(key=lambda place: np.nan_to_num(records[place].pvalue, nan=2))
            for place in _spread(places, _TESTS):
                if not _same(again := self._run(name, place), records[place]):
                    everywhere = [place for some in groups.values() for place in some]
                    return self._repeats_by_chance(name, records, everywhere, place, again)
        return bool(groups)

    def _repeats_by_chance(
        self,
        name: str,
        records: dict[Place, Record],
        places: list[Place],
        odd: Place,
        again: Record,
    ) -> bool:
        """Whether the test has a randomness of its own, which explains the difference."""
        test = self.trials.tests[name]
        if isinstance(test, str) or all(_same(self._run(name, odd), again) for _ in range(_TESTS)):
            return False
        rows = [
            (records[place], self._run(name, place), self._run(name, place))
            for place in _spread(places, _RANDOM_TESTS)
        ]
        for figure in "pvalue", "statistic":
            stored, first, second = np.array([[getattr(r, figure) for r in row] for row in rows]).T
            if _differs(stored, first, second):
                return False
        warn(
            f"The test {name!r} is random and takes no rng, so a slight edit to it cannot be told "
            "from chance. Its stored trials agree with it within that noise, and were kept."
        )
        return True

    def _run(self, name: str, place: Place) -> Record:
        version = Version(name, 0, VERSION)
        found = self.trials.run(self._known[place.cell], {place: [version]}, sketched=False)
        return found.records[version][place]


def _differs(stored: NDArray, first: NDArray, second: NDArray) -> bool:
    """Whether stored figures are further from two replays than chance allows, or lean one way."""
    rounding = 1e-9 * np.abs(first)
    gaps, own_gaps = np.abs(stored - first), np.abs(first - second)
    above = np.sum(stored > np.maximum(first, second) + rounding)
    below = np.sum(stored < np.minimum(first, second) - rounding)
    further = np.nansum(gaps) > np.nansum(_RANDOM_SLACK * own_gaps + rounding)
    return bool(further or abs(above - below) > _LEANING * math.sqrt(above + below))


def _spread(places: list[Place], count: int) -> list[Place]:
    return [places[i] for i in np.unique(np.linspace(0, len(places) - 1, count).astype(int))]


def _same(new: Record, stored: Record) -> bool:
    if math.isnan(new.pvalue) or math.isnan(stored.pvalue):
        return math.isnan(new.pvalue) == math.isnan(stored.pvalue)
    unknown = not math.isfinite(stored.statistic)
    return math.isclose(new.pvalue, stored.pvalue, rel_tol=1e-7) and (
        unknown or math.isclose(new.statistic, stored.statistic, rel_tol=_ROUNDING, abs_tol=1e-12)
    )
