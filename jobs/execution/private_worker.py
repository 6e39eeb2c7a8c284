"""Each worker of a private Ray imports this first, to get the user's own HOME and folder back.

A runtime_env could do that too, but Ray would then discard the workers that it has ready.
"""

import contextlib
import os

from plyscore.jobs.execution.process import collect_rarely

os.environ["HOME"] = os.environ.pop("PLYSCORE_HOME")
with contextlib.suppress(OSError):
    os.chdir(os.environ.pop("PLYSCORE_FOLDER"))
collect_rarely()
