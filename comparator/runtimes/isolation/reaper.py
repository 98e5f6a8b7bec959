"""Cleans up after a process group, even when the process that started it is killed outright."""

import os
import subprocess
from contextlib import suppress

# `read` returns when it is told to, or when its owner dies and the pipe closes.
_SCRIPT = 'read _; kill -s KILL -- "-${1:-$$}"; [ ! -e "$2" ] || command -p rm -rf -- "$2" || command -p rm -rf -- "$2"'


class Reaper:
    """A shell that waits to kill a process group and remove its folder.

    Given no group, it leads one of its own, for a process to join as it starts.
    """

    def __init__(self, group: int | None = None, folder: str = "") -> None:
        reading, self._lifeline = os.pipe()
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "reaper", str(group or ""), folder],
            stdin=reading,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=group is not None,
            process_group=None if group else 0,
        )
        self.group = group or self._shell.pid
        os.close(reading)

    def clean_up(self) -> None:
        with suppress(BrokenPipeError):
            os.write(self._lifeline, b"\n")
        os.close(self._lifeline)
        self._shell.wait()

    def disown(self) -> None:
        """In a forked child: leave the reaper to the parent."""
        os.close(self._lifeline)
        self._shell.returncode = 0
