"""How work gets onto a branch: its replay, its conflicts, its commit and the move of the branch."""
