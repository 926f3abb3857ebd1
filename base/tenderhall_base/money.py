"""Dollars, as people are shown them."""


def dollars(amount: float) -> str:
    """Fractions of a cent are shown where they are most of it."""
    return f"${amount:.4f}".rstrip("0") if 0.0001 <= amount < 0.0099 else f"${amount:,.2f}"


def exact_dollars(amount: float) -> str:
    """For accounts of what was spent, in which many small costs must add up."""
    return f"${amount:,.4f}"
