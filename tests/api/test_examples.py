"""The programs in client/examples."""

import re
import subprocess
import sys

from harness import BINARY, ROOT


def test_softmax_regression_learns_fashion_mnist(start):
    url = f"http://127.0.0.1:{start().port}"
    script = ROOT / "client/examples/fashion_mnist.py"
    printed = subprocess.check_output([sys.executable, script, "--url", url], text=True)
    assert float(re.findall(r"test accuracy ([\d.]+)%", printed)[-1]) > 80


def test_the_library_alone_takes_a_gradient():
    example = BINARY.parent / "tests/gradient"
    # x @ w is [-1.5, -2.5], and the gradient is 2 * x.T @ that.
    assert subprocess.check_output([example], text=True) == "value: 8.5\ngradient by w: -18 -26\n"
    failed = subprocess.run([example, "x @ @ w"], capture_output=True, text=True, check=False)
    assert failed.returncode == 1
    assert failed.stderr == "program:1:5: expected a value, but found '@'\n"
