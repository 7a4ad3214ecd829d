"""A model reads a sample of a dataset's training problems, and suggests a task sentence and domains."""

from dataclasses import asdict, dataclass

from cards.domains import clean_domains
from cards.settings import MAX_TASK
from learner.teaching import evidence, tagged
from learner.teaching.prompting import PROMPT_LIMIT, Consultant, render
from solver.errors import InvalidInput
from solver.jobs import lifecycle
from solver.models import Dataset, Endpoint, Job
from solver.worker.script import Script

KIND = "suggestion"
MOST_DOMAINS = 8
_ROLE = "teacher"


@dataclass(frozen=True)
class SuggestedTask:
    dataset: int
    task: str = ""
    domains: tuple[str, ...] = ()  # empty until the job is done


@dataclass(frozen=True)
class _Question:
    prompt: str


def launch(dataset: Dataset, endpoint: Endpoint, actor: str) -> Job:
    if not dataset.problems.teachable().exists():
        raise InvalidInput(f"“{dataset}” has no train problems, and a model is shown no others.")
    title = f"Suggesting a task and domains for {dataset}"
    return lifecycle.launch(KIND, title, {"dataset": dataset.pk}, endpoints={_ROLE: endpoint}, actor=actor)


async def script(script: Script) -> None:
    dataset = script.job.arguments["dataset"]

    def question(limit: int) -> _Question:
        problems = evidence.sample_of_problems(dataset, limit // 4)
        return _Question(render("task", problems=problems, most_domains=MOST_DOMAINS))

    def parse(_: _Question, reply: str) -> SuggestedTask:
        said = tagged.fields(reply, ("task", "domains"))
        names = [line.strip(" -*\t") for line in said.get("domains", "").splitlines()]
        try:
            domains = clean_domains([name for name in names if name][:MOST_DOMAINS])
        except InvalidInput:
            raise tagged.Unreadable("Its <domains> must hold different names, one on each line.") from None
        return SuggestedTask(dataset, " ".join(said.get("task", "").split())[:MAX_TASK], tuple(domains))

    await script.set_phase("Asking for a suggestion")
    asked = await Consultant(script, _ROLE, "suggest", PROMPT_LIMIT).ask(question, parse)
    assert asked
    if not (suggested := asked[1].value):
        raise InvalidInput(f"{asked[1].fault} Cancel this job and try another model, or type the domains.")
    await script.write(Job.objects.filter(pk=script.job.pk).update, output=asdict(suggested))


def result(job: Job) -> SuggestedTask:
    return SuggestedTask(**job.output or job.arguments)
