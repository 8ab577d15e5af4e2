"""Usage: rattler_install.py PREFIX SPEC...

Installs conda-forge packages into PREFIX with py-rattler.
"""

import asyncio
import os
import sys

import rattler


async def install(prefix: str, *specs: str) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
    # py-rattler's threads may still call into the interpreter, which crashes if it is shutting down.
    os._exit(0)
