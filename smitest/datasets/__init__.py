"""A real data set for the examples."""

from importlib import resources

import pandas as pd


def penguins() -> pd.DataFrame:
    """Body measurements of 344 penguins of three species, with some cells missing.

    Collected by Gorman, Williams and Fraser (2014) at Palmer Station LTER, and packaged by Horst,
    Hill and Gorman. Licence: CC0.

    Examples
    --------
    >>> import smitest
    >>> smitest.datasets.penguins().shape
    (344, 8)
    """
    with resources.files(__name__).joinpath("penguins.csv").open("rb") as file:
        return pd.read_csv(file)
