"""Test statistics."""

from .adaptive.pooled import AdaptiveMethod
from .gram import DcorMethod, HsicMethod, LinearMethod
from .ksg import KsgMethod
from .method import Method

#: By the name that ``estimator=``, ``test=`` and a power study's ``tests=`` take.
STATISTICS: dict[str, type[Method]] = {
    "adaptive": AdaptiveMethod,
    "ksg": KsgMethod,
    "hsic": HsicMethod,
    "dcor": DcorMethod,
    "linear": LinearMethod,
}
