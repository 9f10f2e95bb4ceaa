"""Features that show dependence among three or more blocks, when no smaller set of them has any.

Each block's features have mean 0. So their product over a set of blocks has mean 0 as well, unless
those blocks are jointly dependent, and then one block's features follow the product of the others'.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.labels import Groups
from ..inputs.sample import Block
from .bases import column_features, components

_MOST_PRODUCTS, _MOST_FEATURES = 256, 12  # of all blocks but one, and of each
_SHAPES = "{}", "size of {}", "third wave of {}", "fourth wave of {}"


def block_features(block: Block, strata: Groups, n_blocks: int, fine: bool) -> pd.DataFrame:
    """Its columns, or of too many the leading components; and if `fine`, their sizes and waves."""
    most = min(max(int(_MOST_PRODUCTS ** (1 / (n_blocks - 1)) + 1e-9), 1), _MOST_FEATURES)
    values, names = block.values, block.names
    if len(names) > most:
        values = components(column_features(values, 2, strata)[:, 0])[:most].T
        names = [f"component {j + 1} of {block.layout.argument}" for j in range(values.shape[1])]
    orders = min(most // max(len(names), 1), len(_SHAPES)) if fine else 1
    features = column_features(values, max(orders, 2), strata)[:, :orders].reshape(-1, len(values))
    labels = np.array([shape.format(name) for name in names for shape in _SHAPES[:orders]])
    used = np.abs(features).sum(axis=1) > 0
    return pd.DataFrame(features[used].T, columns=labels[used])


def products(features: Sequence[pd.DataFrame]) -> tuple[NDArray, list[str]]:
    """Every way to multiply one feature of each, and its name."""
    values = reduce(
        lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1),
        (f.to_numpy() for f in features),
    )
    names = pd.MultiIndex.from_product([frame.columns for frame in features])
    return values, [" * ".join(factors) for factors in names]
