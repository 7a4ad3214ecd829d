import asyncio
from concurrent.futures import ThreadPoolExecutor

from kace_web.server import pacing as module
from kace_web.server.pacing import pacing


def steps_taken_during_a_page(count):
    async def run():
        async with pacing().page():
            steps = [asyncio.create_task(pacing().turn()) for _ in range(count)]
            for _ in range(10 * count):
                await asyncio.sleep(0)
            taken = sum(step.done() for step in steps)
        await asyncio.gather(*steps)
        return taken

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run()).result(30)


def test_a_burst_waits_for_a_page_but_one_solve_does_not(monkeypatch):
    monkeypatch.setattr(module, "_PAGE_SECONDS", 60)
    assert (steps_taken_during_a_page(5), steps_taken_during_a_page(100)) == (5, 0)


def test_a_burst_does_not_wait_for_a_long_request(monkeypatch):
    monkeypatch.setattr(module, "_PAGE_SECONDS", 0)
    assert steps_taken_during_a_page(100) == 100
