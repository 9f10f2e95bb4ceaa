"""Make a frozen dataclass's arrays read-only too, also after unpickling."""

from typing import Any

import numpy as np


class Frozen:
    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()
