"""Records what has been added to the public interfaces."""

import sys

from tests.compatibility import snapshots, surfaces

if found := snapshots.record(surfaces.current(), snapshots.RELEASED):
    sys.exit("\n".join(["Nothing was recorded, since this would break programs that work today:", *found]))
