"""Waiting for a fence under asyncio."""

import asyncio
from collections.abc import Callable
from functools import partial


async def until_set(poll: Callable[[Callable[[], object]], bool]) -> None:
    """`poll` says whether an event is set. If not, any thread calls its argument when it may be."""
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    while not poll(partial(loop.call_soon_threadsafe, woken.set)):
        await woken.wait()
        woken.clear()
