"""The upkeep of repositories between runs: the removal of branches, and the search for reverts."""
