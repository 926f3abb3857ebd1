"""The market: who bids, who wins, and what may be spent. `estimates`, `policy` and `replay` are pure."""
