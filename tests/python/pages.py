"""Runs the commands on a page of the manual, and holds them to the output that it shows."""

import doctest
import os
import re
import subprocess

from harness import BINARY, PATIENCE, ROOT

# Commands, and then the output of the last of them, as comments.
EXCHANGE = re.compile(r"((?:[^#\n].*\n|\n)*)((?:#.*\n)*)")
END = "\n\f"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)


def shows(shown, printed):
    """Whether the output ends as the comments say. Spaces do not count, and ... is any text."""
    parts = "".join(re.sub(r"(?m)^#", "", shown).split()).split("...")
    return re.search(".*?".join(map(re.escape, parts)) + "$", "".join(printed.split()))


def check_shell(page, port):
    """Runs the blocks that show output, in one shell. The others build and install things."""
    shown = [block for block in blocks(page, "sh") if re.search(r"\n# ", block)]
    exchanges = [pair for block in shown for pair in EXCHANGE.findall(block) if pair[0]]
    script = "".join(f"{commands}printf '{END}'\n" for commands, _ in exchanges)
    script = re.sub(r"(localhost|127\.0\.0\.1):8470", f"127.0.0.1:{port}", script)
    assert set(re.findall(r"(?:localhost|127\.0\.0\.1|://)[\w.:-]*", script)) <= {
        f"127.0.0.1:{port}",
        f"://127.0.0.1:{port}",
    }, "a command would reach something other than the test's daemon"
    path = f"{BINARY.parent}:{os.environ['PATH']}"
    variables = {"PATH": path, "HOME": os.getcwd(), "TENSORD_URL": f"http://127.0.0.1:{port}"}
    done = subprocess.run(
        ["sh", "-ec", script],
        env=variables,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    for (commands, comments), printed in zip(exchanges, done.stdout.split(END)[:-1], strict=True):
        assert shows(comments, printed), f"{commands}printed\n{printed}"
        assert printed.count('{"error"') == comments.count('{"error"'), printed
    return len(exchanges)


def check_python(page):
    """Its client finds the daemon by TENSORD_URL."""
    text = "\n".join(blocks(page, "pycon"))
    assert "8470" not in text
    test = doctest.DocTestParser().get_doctest(text, {}, page, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test)
    assert not failed
    return attempted
