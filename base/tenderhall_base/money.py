"""Formatting of dollar amounts."""


def dollars(amount: float) -> str:
    """Formats an amount in cents, or with four decimals if it is less than a cent."""
    return f"${amount:.4f}".rstrip("0") if 0.0001 <= amount < 0.0099 else f"${amount:,.2f}"


def exact_dollars(amount: float) -> str:
    """Formats an amount with four decimals, for reports in which many small costs must add up."""
    return f"${amount:,.4f}"
