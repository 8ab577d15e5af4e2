"""PostgreSQL refuses to run as root, so root runs it as `nobody`."""

import os
import subprocess
from pathlib import Path

_NOBODY = 65534


def hand_over(path: Path) -> None:
    """Makes `path` the property of the account that runs PostgreSQL."""
    if os.geteuid() == 0:
        os.chown(path, _NOBODY, _NOBODY)


def server_account(*needed: Path) -> list[str]:
    """Returns setpriv's options for the least privileged account that is not root and reaches all of `needed`.

    Under a closed folder such as /root that takes a capability, since opening the folder to all would be worse.
    Containers usually grant only the wider of the two that serve.
    """
    if os.geteuid() != 0:
        return []
    nobody = [f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
    # Without no_setuid_fixup, access(2) ignores capabilities, and PostgreSQL uses it to find its own programs.
    capable = (
        [*nobody, "--securebits=+no_setuid_fixup", f"--inh-caps=+{name}", f"--ambient-caps=+{name}"]
        for name in ("dac_read_search", "dac_override")
    )
    for options in (nobody, *capable):
        if subprocess.run(["setpriv", *options, "ls", "-d", *needed], capture_output=True, check=False).returncode == 0:
            return options
    raise PermissionError(
        f"PostgreSQL cannot run as root, and no other user can reach {' and '.join(map(str, needed))}. "
        "Move them to a folder that all may enter, or run as an ordinary user."
    )
