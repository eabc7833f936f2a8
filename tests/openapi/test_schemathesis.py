"""Requests that schemathesis makes up from the document, right and wrong, get described replies."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_it_finds_no_fault(daemon, tmp_path):
    examples = os.environ.get("EXAMPLES")
    command = [
        Path(sys.executable).with_name("schemathesis"),
        f"--config-file={HERE / 'schemathesis.toml'}",
        "run",
        f"http://127.0.0.1:{daemon.port}/openapi.json",
        f"--seed={os.environ.get('SEED', 0)}",
        f"--max-examples={examples or 5}",
        "--phases=examples,fuzzing",
        "--suppress-health-check=all",
        "--generation-database=none",
        "--max-redirects=0",
    ]
    if not examples:  # /v1/ops/{name} stands for them all
        command.append(r"--exclude-path-regex=^/v1/ops/\w+$")
    variables = {"SCHEMATHESIS_HOOKS": HERE / "hooks.py", "PYTHONDONTWRITEBYTECODE": "1"}
    assert subprocess.run(command, cwd=tmp_path, env=variables).returncode == 0
