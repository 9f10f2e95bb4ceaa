"""Run each page's python blocks in order, and the demo."""

import re
from pathlib import Path

import pytest

from smitest import demo

ROOT = Path(__file__).parents[1]
BLOCKS = {
    page.name: re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize("page", [page for page, blocks in BLOCKS.items() if blocks])
def test_examples_run_and_print(page, capsys):
    exec(compile("\n".join(BLOCKS[page]), page, "exec"), {})
    assert capsys.readouterr().out


def test_demo(capsys):
    demo.main()
    assert re.search(r"within 3 strata.*P-value +0\.001", capsys.readouterr().out, re.S)
