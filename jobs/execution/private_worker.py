"""Imported first by each worker of a private Ray.

A runtime_env could give it the real HOME too, but Ray would then discard its ready workers.
"""

import os

from plyscore.jobs.execution.collector import collect_rarely

os.environ["HOME"] = os.environ.pop("PLYSCORE_HOME")
collect_rarely()
