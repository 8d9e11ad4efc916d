"""Starting our own modules as child processes."""

import os
import subprocess
import sys
from typing import Any


def start_python(module: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Run `python -m module` with this process's import path. `options` go to `Popen`.

    Its standard input is a pipe, which closes even if this process is killed. Its own process group
    keeps Ctrl-C for the parent, which stops it in good order.
    """
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        process_group=0,
        **options,
    )
