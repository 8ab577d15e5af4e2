"""A command on a pseudo-terminal."""

import os
import select
import termios
from contextlib import suppress
from pathlib import Path
from typing import Self

from harness import spawn, stop_process, wait_until


class Terminal:
    def __init__(self, command: list[str], home: Path) -> None:
        self._screen, device = os.openpty()
        termios.tcsetwinsize(device, (40, 160))
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), "TERM": "xterm", "LANG": "C.UTF-8"}
        self._process = spawn(command, stdin=device, stdout=device, stderr=device, env=environment)
        os.close(device)
        self._unread = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        stop_process(self._process)
        os.close(self._screen)
        print(self._unread.decode(errors="replace"))

    def expect(self, text: str) -> str:
        """Returns the output from the end of the last match to the end of this one."""
        wait_until(lambda: text.encode() in self._read(), f"{text!r} on the terminal")
        before, match, self._unread = self._unread.partition(text.encode())
        return (before + match).decode()

    def type(self, keys: str) -> None:
        """Waits first for a line editor to take over the terminal."""
        wait_until(lambda: not termios.tcgetattr(self._screen)[3] & termios.ICANON, "a prompt")
        os.write(self._screen, keys.encode())

    def finish(self) -> tuple[int, str]:
        """Returns the exit code and the remaining output."""

        def ended() -> bool:
            self._read()
            return self._process.poll() is not None

        wait_until(ended, "the command to end")
        return self._process.returncode, self._read().decode()

    def _read(self) -> bytes:
        with suppress(OSError):  # EIO means that the other side has closed.
            while select.select([self._screen], [], [], 0)[0]:
                self._unread += os.read(self._screen, 1 << 16)
        return self._unread
