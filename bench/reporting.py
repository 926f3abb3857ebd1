"""One way to state a figure beside its target."""

import statistics


def judged(figure, target, is_met):
    print(f"{figure}  [target {target}: {'met' if is_met else 'MISSED'}]", flush=True)
    return is_met


def timed(name, seconds, target_ms=None):
    """A target holds for the worst run."""
    median, worst = 1000 * statistics.median(seconds), 1000 * max(seconds)
    figure = f"{name}: median {median:,.0f} ms, worst {worst:,.0f} ms, of {len(seconds)}"
    if target_ms:
        return judged(figure, f"{target_ms:,} ms", worst < target_ms)
    print(figure, flush=True)
    return True
