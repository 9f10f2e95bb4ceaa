"""The adaptive statistic with other tables of views: for groups, and for products of blocks."""

from .pooled import AdaptiveMethod
from .views import (
    ADJUSTED_VIEWS,
    COLUMNS,
    SLICES,
    STRATUM_VIEW,
    TREND,
    VARYING,
    Table,
    View,
)

LOCATION, SPREAD, SHAPE = "location", "spread", "shape"
_NAMES = {TREND: LOCATION, SLICES: SHAPE, COLUMNS: SHAPE, VARYING: VARYING}
_BY_TIME = {"linear by time", "arm by time"}
#: Kinds of feature; a label has no others.
_OF_A_LABEL = {"linear", "whitened", "leading", "between", "found", *_BY_TIME}


class GroupMethod(AdaptiveMethod):
    """y holds the indicators of the groups, so no view looks at its sizes or its neighbours."""

    title = "Adaptive SMI test of groups"
    symmetric = False
    table = Table(
        components=(
            (LOCATION, "the groups' centres differ"),
            (SPREAD, "their spreads or correlations differ"),
            (SHAPE, "they differ in any other way"),
            (VARYING, "a difference that varies by stratum, z or time"),
        ),
        views=(
            View(LOCATION, 16, "products", ("linear", "linear")),
            View(LOCATION, 12, "products", ("tempered", "tempered")),
            View(LOCATION, 4, "products", ("whitened", "whitened")),
            View(LOCATION, 10, "pairs", ("best", "unclipped")),
            View(SPREAD, 12, "products", ("size", "linear")),
            View(SPREAD, 10, "products", ("radius", "linear")),
            View(SPREAD, 6, "size pairs", ("best", "size")),
            View(SHAPE, 10, "x predicts y", ("best", "coarse")),
            View(SHAPE, 5, "x predicts y", ("best", "fine")),
            View(SHAPE, 6, "x's graph", ("summed", "nearest")),
        ),
        finer=(
            View(LOCATION, 3, "canonical", ("best", "canonical")),
            View(SHAPE, 1, "search", ("held out", "information")),
            View(SHAPE, 5, "search", ("held out", "curves")),
        ),
        by_stratum=(STRATUM_VIEW,),
        adjusted=tuple(
            view._replace(
                component=_NAMES.get(view.component, SPREAD),
                weight=view.weight
                * (1 if view.component == TREND or _BY_TIME & {*view.name} else 4),
            )
            for view in ADJUSTED_VIEWS
            if view.name[1] in _OF_A_LABEL
        ),
    )


class ProductMethod(AdaptiveMethod):
    """x holds features of one block, and y the products of other blocks' features."""

    symmetric = False
    table = Table(
        components=((TREND, "one block follows a product of the others"),),
        views=(
            View(TREND, 2, "products", ("linear", "linear")),
            View(TREND, 1, "pairs", ("best", "unclipped")),
        ),
        adjusted=(
            View(TREND, 2, "summed", ("linear", "linear")),
            View(TREND, 1, "best", ("linear", "linear")),
        ),
    )
