"""The package's layers, its shared options, and additions from outside."""

import ast
import graphlib
import inspect
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import smitest

ROOT = Path(smitest.__file__).parent
LAYERS = [
    *("runtime", "kernels", "inputs", "estimators", "neural", "resampling", "conditional"),
    *(
        "designs",
        "statistics",
        "nulls",
        "results",
        "pipeline",
        "screens",
        "api",
        "datasets",
        "power",
        "sklearn",
        "causal",
    ),
]


def modules():
    """Each module's name, and those of the package's modules that it imports anywhere."""
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in ROOT.rglob("*.py")
    }
    for name, path in paths.items():
        package, imported = name if path.stem == "__init__" else name.rpartition(".")[0], set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                members = (f"{source}.{alias.name}" for alias in node.names)
                imported |= {member if member in paths else source for member in members}
        yield name, imported & paths.keys()


def test_imports_follow_the_layers():
    for name, imported in modules():
        if name not in ("smitest", "smitest.demo"):
            allowed = LAYERS[: LAYERS.index(name.split(".")[1]) + 1]
            assert {module.split(".")[1] for module in imported} <= set(allowed), name


def test_there_is_no_import_cycle():
    imports = dict(modules())
    assert set(graphlib.TopologicalSorter(imports).static_order()) == set(imports)


@pytest.mark.parametrize(
    "name", ["smi_test", "dcor_test", "compare", "residual_test", "screen", "smi", "joint_smi"]
)
def test_help_shows_every_option(name):
    function = getattr(smitest, name)
    parameters = inspect.signature(function).parameters
    assert parameters["missing"].default == ("drop" if name == "screen" else "raise")
    assert parameters["rng"].kind is inspect.Parameter.KEYWORD_ONLY
    for option in list(parameters)[2:]:
        assert f"\n{option} : " in function.__doc__


def test_a_misspelt_option_is_refused(pair):
    with pytest.raises(TypeError, match=r"dcor_test.* unexpected keyword argument 'n_slices'"):
        smitest.dcor_test(*pair, n_slices=5)


def test_the_manual_adds_a_statistic_and_a_design_that_reach_every_call(pair, run_page):
    run_page("developing.md")
    x, y = pair
    options = {"estimator": "spearman", "twins": np.arange(200) // 2, "rng": 0}
    assert smitest.screen(np.c_[x, y**2], y, **options).design == "within 100 pairs of twins"
    assert smitest.smi_test(x, y, estimator="spearman", strata=np.arange(200) % 4).pvalue < 0.05
    with pytest.raises(
        ValueError, match="Spearman test cannot be run with this design: time series"
    ):
        smitest.smi_test(x, y, estimator="spearman", time_series=True, lags=1)
    study = smitest.power.power_study(pair, nobs=20, tests="spearman", n_trials=10, rng=0)
    assert study.summary_frame()["power"].item() == 1


def test_an_added_design_travels_to_workers_and_combines_with_no_other(rng, run_page):
    run_page("developing.md")
    twins = np.arange(100) // 2
    values = 3 * rng.standard_normal((50, 1))[twins] + rng.standard_normal((100, 17))
    x, y = values[:, 1:], values[:, 0]
    here, there = (smitest.screen(x, y, twins=twins, n_jobs=jobs, rng=0) for jobs in (1, 2))
    pd.testing.assert_frame_equal(here.summary_frame(), there.summary_frame())
    assert there.summary_frame()["pvalue"].median() > 0.25

    def draw(nobs, rng):
        return *rng.standard_normal((2, nobs)), {"twins": np.arange(nobs) // 2}

    study = smitest.power.power_study(draw, nobs=20, tests="spearman", n_trials=40, n_jobs=2, rng=0)
    assert not study.n_failed.any()
    for other in {"given": x[:, 1]}, {"strata": twins % 2}, {"time_series": True}:
        with pytest.raises(ValueError, match="twins= cannot be combined"):
            smitest.smi_test(x[:, 0], y, twins=twins, **other)
