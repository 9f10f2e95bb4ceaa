"""Wording that depends on another package's names or settings."""

import os
import subprocess
import sys

from statsmodels.stats.multitest import multitest_alias

from smitest.nulls.multiplicity import correction_in_words


def test_each_correction_names_its_error_rate():
    for alias, name in multitest_alias.items():
        words = correction_in_words(alias)
        assert ("false discovery rate" in words) == ("fdr" in name) != ("family-wise" in words)
        assert ("local" in words) == (name == "lfdr")


def test_without_the_compiler_the_error_names_the_setting():
    command = [sys.executable, "-m", "smitest.demo"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stderr.endswith("Unset NUMBA_DISABLE_JIT, or set it to 0.\n")
