"""Every sliced measure is a signed sum of entropies of some blocks' projections."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    """`terms` lists (sign, blocks). The first term holds every block."""

    name: str
    terms: tuple[tuple[int, tuple[int, ...]], ...]

    def weight(self, block: int) -> int:
        """The net count of a block's entropy: 0 if the measure is blind to that block's units."""
        return sum(sign for sign, blocks in self.terms if block in blocks)

    def coordinate_terms(self, slice_dim: int) -> list[tuple[int, list[int]]]:
        """The terms, with each block replaced by its `slice_dim` projections."""
        return [
            (sign, [block * slice_dim + j for block in blocks for j in range(slice_dim)])
            for sign, blocks in self.terms
        ]


def information(name: str, n_x: int, n_y: int, n_given: int = 0) -> Measure:
    """I(x; y | z), for that many blocks of x, then y, then z."""
    every = tuple(range(n_x + n_y + n_given))
    x = every[:n_x]
    y = every[n_x : n_x + n_y]
    z = every[n_x + n_y :]
    return Measure(name, ((-1, every), (1, x + z), (1, y + z), *([(-1, z)] if z else [])))


SMI = information("Sliced mutual information", 1, 1)
CONDITIONAL_SMI = information("Conditional sliced mutual information", 1, 1, 1)
ENTROPY = Measure("Sliced entropy", ((1, (0,)),))
CONDITIONAL_ENTROPY = Measure("Conditional sliced entropy", ((1, (0, 1)), (-1, (1,))))
