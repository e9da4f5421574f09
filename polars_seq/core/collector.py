"""Pausing Python's collector of cycles while code is imported, loaded or compiled.

That makes hundreds of thousands of objects which last as long as the process. Going over them again
and again would take a fifth of a small job's time.
"""

import gc

# For each pause that is under way, in any thread, whether it was the one to stop the collector.
_pauses: list[bool] = []


def pause_collector() -> None:
    _pauses.append(is_running := gc.isenabled())
    if is_running:
        gc.disable()


def resume_collector(*, made_garbage: bool = False) -> None:
    """End a pause. What it made is taken to last, unless it `made_garbage`, as compiling does."""
    if _pauses and _pauses.pop():
        # A program that has frozen objects of its own keeps them so.
        if not (made_garbage or gc.get_freeze_count()):
            # This moves all objects to the oldest generation, without a pass over them.
            gc.freeze()
            gc.unfreeze()
        gc.enable()
