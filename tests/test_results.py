import csv
import dataclasses
import io
import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from statsmodels.iolib.summary import Summary

import smitest
from smitest.results.wording import number
from smitest.runtime import progress

NAMES = ["=1+1", "<b>a_1 & 5%</b>", r"$\frac{$ [β] ~^#" + "\u0392\u03d5\u03ac\u03a9"]
MAKERS = {
    "test": lambda x, y: smitest.smi_test(x, y, n_resamples=99),
    "gamma": lambda x, y: smitest.dcor_test(x, y, method="gamma"),
    "lags": lambda x, y: smitest.smi_test(x, y, time_series=True, lags=1, n_resamples=99),
    "comparison": lambda x, y: smitest.compare(x, y, n_resamples=99),
    "estimate": smitest.smi,
    "features": smitest.max_smi,
    "screen": smitest.screen,
    "pairs": lambda x, y: smitest.screen(x),
    "grid": lambda x, y: smitest.screen(x, x**2, each_target=True),
    "groups": lambda x, y: smitest.ksample_test(x, np.take(NAMES, y.rank().astype(int) // 41)),
    "blocks": lambda x, y: smitest.mutual_independence_test(x.assign(total=y), n_resamples=99),
}


@pytest.fixture(scope="module", params=MAKERS)
def result(request):
    x = pd.DataFrame(np.random.default_rng(0).standard_normal((120, 3)), columns=NAMES)
    return MAKERS[request.param](x, x.sum(axis=1).rename("@total"))


def test_results_are_frozen_and_picklable(result):
    copy = pickle.loads(pickle.dumps(result))
    assert isinstance(copy.summary(), Summary)
    assert str(copy.summary()) == str(result.summary())
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(copy, dataclasses.fields(copy)[0].name, 0)
    assert not any(a.flags.writeable for a in vars(copy).values() if isinstance(a, np.ndarray))


def test_names_stay_text(result):
    summary = result.summary()
    assert "<b>" not in summary._repr_html_()
    assert "&lt;b&gt;a_1 &amp; 5%&lt;/b&gt;" in summary.as_html()
    assert r"a\_1 \& 5\%" in summary.as_latex()
    cells = [cell for row in csv.reader(io.StringIO(summary.as_csv())) for cell in row]
    assert any(cell.startswith("'=1+1") for cell in cells)
    assert not any(cell.startswith(("=", "@")) for cell in cells)
    assert max(map(len, str(summary).splitlines())) <= 78
    if hasattr(result, "plot"):
        result.plot().savefig(io.BytesIO())  # raises if a name is read as mathematics


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(result, tmp_path):
    body = result.summary().as_latex(caption=NAMES[2], label="tab:a_1")
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    run = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout[-500:]


def test_added_text_reaches_every_format(result):
    summary = result.summary()
    summary.add_extra_txt(["Birds from 2007"])
    for text in (
        summary.as_text(),
        summary.as_html(),
        summary.as_latex(),
        summary.as_csv(),
        summary.as_markdown(),
    ):
        assert "Birds from 2007" in text


def test_the_summary_states_the_run_and_its_seed_repeats_it(weak_pair):
    first = smitest.smi_test(*weak_pair)
    text = str(first.summary())
    for words in "Null", "Alternative", "80 used, 0 dropped", "SMI (nats)", "Monte Carlo interval":
        assert words in text
    again = smitest.smi_test(*weak_pair, rng=int(text.split("rng=")[1].split()[0]))
    assert (*again, again.smi) == (*first, first.smi)


def test_the_plot_shows_the_informative_columns(rng):
    x, y = rng.standard_normal((2, 300, 6))
    y[:, 4] = np.sin(4 * x[:, 2]) + 0.2 * y[:, 4]
    found = smitest.smi_test(x, y, rng=0)
    null, best = found.plot().axes
    assert null.lines[0].get_xdata()[0] == found.statistic
    assert (best.get_xlabel(), best.get_ylabel()) == ("x[2]", "y[4]")


def test_only_long_runs_show_progress(weak_pair, capsys, monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 1e6)
    smitest.dcor_test(*weak_pair, n_resamples=20_000)
    monkeypatch.setattr(progress, "DELAY", 0)
    smitest.dcor_test(*weak_pair, n_resamples=20_000, progress=False)
    assert capsys.readouterr().err == ""
    smitest.dcor_test(*weak_pair, n_resamples=20_000)
    assert "resample" in capsys.readouterr().err


@pytest.mark.parametrize(
    "name", [*NAMES, "a|b", "*x* `y` [z](u)", "1. http://a.b ~~c~~ \\", "- &amp; <i"]
)
def test_markdown_renders_names_as_they_are(pair, name):
    results = {name: smitest.smi_test(pd.Series(pair[0], name=name), pair[1], rng=0)}
    summary = smitest.summary_col(results)
    summary.add_extra_txt([name])
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(summary.as_markdown())
    texts = [[(c.type, c.content) for c in t.children] for t in tokens if t.type == "inline"]
    assert texts.count([("text", name)]) == 3


def test_the_style_of_a_table(pair, weak_pair):
    results = [
        smitest.smi_test(*pair, rng=1),
        smitest.smi_test(*pair, n_resamples=99, rng=1),
        smitest.dcor_test(*pair, method="gamma", rng=1),
        smitest.smi_test(*weak_pair, rng=1),
    ]
    text = smitest.summary_col(results, "abcd").as_markdown()
    assert f"| ≤ 0.001 | ≤ 0.010 | < 0.001 | {results[3].pvalue:.3f} |" in text
    assert f"rng=1 (smitest {smitest.__version__})" in str(results[0].summary())
    text = str(smitest.screen(*weak_pair, rng=0).summary())
    assert "Benjamini-Hochberg" in text
    assert not any(word in text for word in ("fdr_bh", "True", "False", "nan"))
    with pytest.raises(ValueError, match="label may hold"):
        results[0].summary().as_latex(label="a}b")
    assert [number(v) for v in (0.5, 12345.6, 9.996, 0.000123, -2)] == [
        "0.500",
        "12,346",
        "10.0",
        "0.000123",
        "-2.00",
    ]
