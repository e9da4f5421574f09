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


def resume_collector() -> None:
    if _pauses and _pauses.pop():
        if not gc.get_freeze_count():  # Unless the program has frozen objects of its own.
            # This moves all objects to the oldest generation, without a pass over them.
            gc.freeze()
            gc.unfreeze()
        gc.enable()
