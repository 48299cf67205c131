"""The callback through which long jobs report their progress."""

from collections.abc import Callable

type ProgressCallback = Callable[[int, int | None], None]  # completed steps, total steps if known


def ignore_progress(completed_count: int, total_count: int | None) -> None:
    """The default ProgressCallback, which does nothing."""
