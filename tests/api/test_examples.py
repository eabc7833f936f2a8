"""The scripts in client/examples."""

import re
import subprocess
import sys

from harness import ROOT


def test_softmax_regression_learns_fashion_mnist(start):
    url = f"http://127.0.0.1:{start().port}"
    script = ROOT / "client/examples/fashion_mnist.py"
    printed = subprocess.check_output([sys.executable, script, "--url", url], text=True)
    assert float(re.findall(r"test accuracy ([\d.]+)%", printed)[-1]) > 80
