"""What the compiler must leave in the code, though no result depends on it."""

import re
import subprocess

from harness import ROOT


def test_the_fused_loop_still_prefetches_when_optimised():
    command = ["cc", "-std=c11", "-D_GNU_SOURCE", "-I.", "-O2", "-S", "-o-", "core/kernel/loop.c"]
    assembly = subprocess.check_output(command, cwd=ROOT, text=True)
    assert re.search(r"^\s+(prefetch|prfm)", assembly, re.MULTILINE)
