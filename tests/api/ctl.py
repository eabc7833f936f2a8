"""Runs tensorctl."""

import contextlib
import os
import pty
import select
import signal
import subprocess
import time

from harness import BINARY, PATIENCE, environment

TENSORCTL = BINARY.parent / "tensorctl"


class Ctl:
    def __init__(self, port, folder, **variables):
        self.folder = folder
        self.env = environment(**{"TENSORD_URL": f"127.0.0.1:{port}", "TERM": "xterm"} | variables)

    def start(self, *words, **how):
        return subprocess.Popen([TENSORCTL, *map(str, words)], env=self.env, cwd=self.folder, **how)

    def run(self, *words, stdin=b""):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.start(*words, **pipes)
        output, errors = process.communicate(stdin, PATIENCE)
        assert b"Sanitizer" not in errors and b"runtime error" not in errors, errors.decode()
        return process.returncode, output, errors.decode()

    def __call__(self, *words, stdin=b""):
        """Wants a success with nothing on standard error, and returns the output."""
        status, output, errors = self.run(*words, stdin=stdin)
        assert (status, errors) == (0, "")
        return output.decode()

    def fails(self, wanted, *words):
        status, output, errors = self.run(*words)
        assert (status, output) == (wanted, b""), errors
        return errors

    @contextlib.contextmanager
    def on_terminal(self, *words):
        """Gives the process, and a function that reads the screen until it shows some bytes."""
        ours, theirs = pty.openpty()
        screen = bytearray()

        def read_until(wanted):
            deadline = time.monotonic() + PATIENCE
            while wanted not in screen:
                assert select.select([ours], [], [], deadline - time.monotonic())[0], screen
                screen.extend(os.read(ours, 4096))
            return bytes(screen)

        def heed_ctrl_c():
            """Tests that a shell runs in the background inherit an ignored SIGINT."""
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        with self.start(*words, stdout=theirs, stderr=theirs, preexec_fn=heed_ctrl_c) as process:
            os.close(theirs)
            try:
                yield process, read_until
            finally:
                process.kill()
                os.close(ours)
