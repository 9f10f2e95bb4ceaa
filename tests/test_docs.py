"""Run each page's examples, and check what its text says of them."""

import re
from pathlib import Path

from smitest import demo


def test_every_page_with_examples_is_checked():
    pages = (Path(__file__).parents[1] / "docs").glob("*.md")
    stems = {page.stem for page in pages if "```python" in page.read_text(encoding="utf-8")}
    assert {f"test_{stem}" for stem in stems} <= globals().keys()


def test_readme(run_page):
    text = str(run_page("README.md").result.summary())
    assert re.search(r"P-value +≤ 0\.001.*Main finding: linear.*bill_.* in x", text, re.S)


def test_quickstart(run_page):
    page = run_page("quickstart.md")
    assert page.pvalue == 0.001
    assert (page.result.components["pvalue"] <= 0.05).sum() > 1
    assert "usepackage" not in page.latex
    assert len(page.figure.axes) == 2


def test_analyses(run_page):
    page = run_page("analyses.md")
    assert [round(r.strength, 2) for r in (page.pooled, page.within)] == [0.68, 0.54]
    assert page.within.pvalue == 0.001 < 0.01 < page.adjusted.pvalue < 0.05
    assert page.pairs["strength"].round(2).tolist() == [0.40, 0.80, 0.85]
    assert set(page.pairs["differs_in"]) == {"location"}
    assert page.strengths.loc["sex"].round(2).tolist() == [0.63, 0.67, 0.51, 0.71]
    assert len(page.grid.rejected) == 5


def test_choosing(run_page):
    page = run_page("choosing.md")
    assert page.tests["smi"].pvalue < 0.05 < min(page.tests[t].pvalue for t in ("hsic", "dcor"))


def test_designs(run_page):
    page = run_page("designs.md")
    within = page.birds.groupby("species")["bill_length_mm"].corr(page.depth)
    assert page.length.corr(page.depth) < 0 < within.min()
    assert page.result.pvalue == page.result.lags["pvalue"].min() < 0.05
    assert page.panel.exact
    assert page.ahead.pvalue < 0.05


def test_screening(run_page):
    page = run_page("screening.md")
    assert len(page.result.rejected) == 4
    assert page.heat_map.axes[0].images
    assert page.mutual.involved == [("a", "b", "c")]
    assert "bill_length_mm" in page.selector.get_feature_names_out()
    assert page.graph.get_num_edges() == 2


def test_power(run_page):
    page = run_page("power.md")
    assert 0.7 < page.analysis.power(page.nobs) < 0.9
    assert page.low < page.nobs < page.high < 10_000
    assert len(page.figure.axes) == 7


def test_measures(run_page):
    page = run_page("measures.md")
    assert page.result.mc_std_error <= 0.002
    assert page.best.held_out_estimate > page.result.conf_int()[1] > page.result.estimate > 0


def test_neural(run_page):
    page = run_page("neural.md")
    assert page.encoder.weight.abs().argmax() == abs(page.model.x_weights_).argmax() == 2
    assert page.result.estimate > 0


def test_developing(run_page):
    result = run_page("developing.md").result
    assert (result.test, result.design) == ("Spearman test", "within 50 pairs of twins")
    assert result.pvalue == 0.001


def test_demo(capsys):
    demo.main()
    assert re.search(r"within 3 strata.*P-value +≤ 0\.001", capsys.readouterr().out, re.S)
