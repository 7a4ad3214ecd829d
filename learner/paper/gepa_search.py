"""The GEPA baseline: the `gepa` library rewrites the solver's instructions, on our stored calls and caps."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, TypeVar

import gepa
from gepa.core.adapter import EvaluationBatch

from cards import trees
from cards.models import Tree, TreeRun
from learner.plans import LearningPlan
from learner.teaching import evidence
from learner.teaching.prompting import one_line
from solver.engine import tree as engine
from solver.engine.llm.calls import Request, user_message
from solver.engine.text import digest
from solver.jobs import runs
from solver.models import Job, Run
from solver.worker.script import Script

T = TypeVar("T")
MINIBATCH = 3
_LONGEST_INSTRUCTIONS = 9000


class _Interrupted(BaseException):
    """Carries a pause past the library, which treats an ordinary exception as one bad proposal."""


class _Silent:
    def log(self, message: str) -> None:
        pass


class _Adapter:
    """Called in the library's thread. It runs its calls on the script's event loop."""

    propose_new_texts = None

    def __init__(self, script: Script, plan: LearningPlan, start: engine.Tree) -> None:
        self._first_tree = start
        self._script = script
        self._plan = plan
        self._scores: dict[int, float] = {}
        self._loop = asyncio.get_running_loop()

    def evaluate(
        self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch:
        run = self._wait(self._solve(sorted(set(batch)), candidate["instructions"]))
        correct = dict(
            self._wait(self._script.read(lambda: list(run.traces.values_list("problem", "correct"))))
        )
        # A failed trace keeps its problem's last score, or gets 1, so that no candidate gains by an outage.
        self._scores |= {problem: float(right) for problem, right in correct.items() if right is not None}
        scores = [self._scores.get(problem, 1.0) for problem in batch]
        return EvaluationBatch(
            scores, scores, [(run, problem) for problem in batch] if capture_traces else None
        )

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: EvaluationBatch, components_to_update: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        records = [
            self._wait(self._script.read(self._record, *each)) for each in eval_batch.trajectories or ()
        ]
        return {"instructions": [record for record in records if record]}

    def reflect(self, prompt: Any) -> str:
        request = Request("gepa", user_message(prompt) if isinstance(prompt, str) else prompt, role="teacher")
        reply = self._wait(self._script.ask(request))
        if reply.finish != "stop" or not reply.text.strip() or len(reply.text) > _LONGEST_INSTRUCTIONS:
            # The library has no "no proposal", but it never keeps a candidate that gains nothing.
            return f"```\n{self._first_tree.prompts.instructions}\n```"
        return reply.text

    async def _solve(self, problems: list[int], instructions: str) -> Run:
        run = await self._script.write(self._start, self._script.job, problems, instructions)
        await self._script.runs_finished()
        return run

    def _start(self, job: Job, problems: list[int], instructions: str) -> Run:
        prompts = self._first_tree.prompts.model_copy(update={"instructions": instructions})
        content = self._first_tree.changed(prompts=prompts)
        plan = runs.RunPlan("GEPA candidate", content, "tiered", problems)
        run = runs.start(job, f"gepa-{digest([problems, instructions])}", plan)
        TreeRun.objects.get_or_create(run=run, tree_id=self._plan.tree, training=True)
        return run

    def _record(self, run: Run, problem: int) -> dict[str, str] | None:
        trace = evidence.teachable_traces(run).filter(problem=problem).select_related("problem").first()
        if trace is None:
            return None
        if trace.correct:
            return {"Problem": one_line(trace.problem.text, 1000), "Feedback": "The answer was correct."}
        shown = [
            text for _, text in evidence.shown_failures([trace], self._plan.prompt_limit // (MINIBATCH + 2))
        ]
        return {"Problem and attempts": "".join(shown), "Feedback": "The answer was wrong."}

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except Exception as error:
            raise _Interrupted from error


async def best_instructions(script: Script, plan: LearningPlan) -> str:
    """It may solve as many problems as the same number of KACE rounds would, plus one pass to start from."""
    problems = await script.read(runs.sample, plan.problems(), plan.limit)
    # The library scores each kept candidate on these. They are train problems, like all that it sees.
    scoring = problems[::3]
    start = await script.read(trees.working_tree, Tree(pk=plan.tree))
    adapter = _Adapter(script, plan, start)
    search: dict[str, Any] = {
        "seed_candidate": {"instructions": start.prompts.instructions},
        "trainset": sorted(set(problems) - set(scoring)) or problems,
        "valset": scoring,
        "adapter": adapter,
        "reflection_lm": adapter.reflect,
        "reflection_minibatch_size": MINIBATCH,
        "max_metric_calls": 2 * plan.rounds * len(problems) + len(scoring),
        "logger": _Silent(),
    }
    try:
        result: Any = await asyncio.to_thread(lambda: gepa.optimize(**search))
    except _Interrupted as interrupted:
        raise interrupted.__cause__ or interrupted from None
    return result.candidates[result.best_idx]["instructions"]
