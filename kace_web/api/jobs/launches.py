"""Everything that starts a job of model calls, each with an estimate that takes the same body."""

from collections.abc import Callable

from rest_framework import serializers as s
from rest_framework.request import Request

from cards.models import Card, Proposal, Tree
from kace_web.api.framework.access import name_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Reference, bounds, numbers, whole
from kace_web.api.jobs.jobs import CapsSerializer, JobDetail, caps_in
from learner import estimates
from learner.job_kinds import COMPARISON, EFFECTS, EVALUATION, LEARNING, REPRODUCTION, TRIAL, JobKind
from learner.measuring import comparisons, effect_jobs, evaluations, trials
from learner.measuring.arms import Arm, arm_named
from learner.measuring.effect_jobs import EffectPlan
from learner.options import Option, chosen
from learner.paper import reproduction
from learner.plans import LearningPlan, RoleEndpoints, Selection, own_validation
from learner.teaching import rounds
from solver.engine.text import MAX_NAME
from solver.models import Dataset, Endpoint, Job

routes = Routes("Launching")

_ARM = (
    "A method (`single`, `best-of-5`, `tiered`), `TREE@VERSION`, `TREE@LABEL` or `METHOD:TREE@VERSION`. "
    "One that ends in `/ENDPOINT` has that solver."
)
_MAX_ARM = 300


class Estimate(s.Serializer):
    """What a launch would newly pay for. Each amount is a range: the low end, then the high."""

    calls = numbers(min_length=2, max_length=2)
    tokens = numbers(min_length=2, max_length=2)
    cost = bounds(allow_null=True, help_text="Null where an endpoint has no prices.")
    calls_stored = s.IntegerField(help_text="Stored already, and left out of the rest.")
    from_history = s.BooleanField(help_text="False before the endpoint's first run: the ranges are wide.")


class Launch(Input):
    solver = Reference(Endpoint)
    classifier = Reference(Endpoint, required=False, help_text="Left out: the solver.")
    embedder = Reference(Endpoint, required=False, help_text="For the embedding method.")
    caps = CapsSerializer(required=False)


class Repeatable(Launch):
    fresh = s.BooleanField(default=False, help_text="Draw anew, reusing no stored reply.")


def with_options(kind: JobKind) -> Callable[[type[Input]], type[Input]]:
    """Adds a field to a request body for each option of a kind of job."""

    def add_fields(body: type[Input]) -> type[Input]:
        body._declared_fields.update({name: _field(option) for name, option in kind.options.items()})
        return body

    return add_fields


def _field(option: Option) -> s.Field:
    shared: Data = {"help_text": option.help}
    shared |= {"required": False} if option.default is None else {"default": option.default}
    if option.choices:
        return s.ChoiceField(list(option.choices), **shared)
    if option.type is bool:
        return s.BooleanField(**shared)
    return whole(option.low, option.high, allow_null=option.default is None, **shared)


class Measurement(Repeatable):
    dataset = Reference(Dataset)


class Teachers(Repeatable):
    teacher = Reference(Endpoint, required=False, help_text="Left out: the solver.")
    curator = Reference(Endpoint, required=False, help_text="Left out: the teacher.")


def _launch(request: Request, body: Data) -> Data:
    return {"models": RoleEndpoints.named_in(body), "actor": name_of(request), "caps": caps_in(body)}


def _selection(body: Data) -> Selection:
    return Selection.of(body["dataset"], **chosen(EVALUATION.options, body))


@with_options(LEARNING)
class NewRounds(Teachers):
    tree = Reference(Tree)
    dataset = Reference(Dataset, help_text="The id of the dataset whose train split is learned from.")
    validation = Reference(
        Dataset,
        required=False,
        allow_null=True,
        help_text="The dataset whose validation split ends each round. Left out: the same one. Null: none.",
    )


def _plan(body: Data) -> LearningPlan:
    if "validation" in body:
        validation = body["validation"].pk if body["validation"] else None
    else:
        validation = own_validation(body["dataset"])
    options = chosen(LEARNING.options, body)
    return LearningPlan(body["tree"].pk, body["dataset"].pk, validation=validation, **options)


@routes.post("rounds/", body=NewRounds, gives=JobDetail, status=202)
def launch_rounds(request: Request, body: Data) -> Job:
    """Let a tree learn: solve, ADD, solve again, REFINE.

    Like every launch, it resumes the unfinished job with the same arguments if there is one.
    """
    return rounds.launch(_plan(body), fresh=body["fresh"], **_launch(request, body))


@routes.post("rounds/estimate/", body=NewRounds, gives=Estimate)
def estimate_rounds(request: Request, body: Data) -> Data:
    """Estimate what rounds would cost."""
    return estimates.of_learning(_plan(body), RoleEndpoints.named_in(body), body["fresh"]).as_json()


@routes.post("rounds/pilot/", body=NewRounds, gives=JobDetail, status=202)
def pilot_rounds(request: Request, body: Data) -> Job:
    """Solve a few of the training problems first. The rounds reuse the replies."""
    return evaluations.launch_learning_pilot(_plan(body), **_launch(request, body))


@with_options(EVALUATION)
class NewEvaluation(Measurement):
    arm = s.CharField(max_length=_MAX_ARM, default="tiered", help_text=_ARM)


@routes.post("evaluations/", body=NewEvaluation, gives=JobDetail, status=202)
def launch_evaluation(request: Request, body: Data) -> Job:
    """Measure a method or a version. The job's one run has the report."""
    arm = arm_named(body["arm"])
    return evaluations.launch(_selection(body), arm, fresh=body["fresh"], **_launch(request, body))


@routes.post("evaluations/estimate/", body=NewEvaluation, gives=Estimate)
def estimate_evaluation(request: Request, body: Data) -> Data:
    """Estimate what an evaluation would cost."""
    return _estimate_of_arms(body, [arm_named(body["arm"])])


@routes.post("evaluations/pilot/", body=NewEvaluation, gives=JobDetail, status=202)
def pilot_evaluation(request: Request, body: Data) -> Job:
    """Solve a few of the problems first. The evaluation reuses the replies."""
    return evaluations.launch_pilot(_selection(body), arm_named(body["arm"]), **_launch(request, body))


def _estimate_of_arms(body: Data, arms: list[Arm]) -> Data:
    evaluations.check_models(arms, RoleEndpoints.named_in(body))
    return estimates.of_arms(_selection(body), arms, RoleEndpoints.named_in(body), body["fresh"]).as_json()


@with_options(COMPARISON)
class NewComparison(Measurement):
    arms = s.ListField(
        child=s.CharField(max_length=_MAX_ARM),
        min_length=2,
        max_length=comparisons.MAX_ARMS,
        help_text=f"Each is compared with the first. {_ARM}",
    )


@routes.post("comparisons/", body=NewComparison, gives=JobDetail, status=202)
def launch_comparison(request: Request, body: Data) -> Job:
    """Compare arms on the same problems. The comparison has its job's id."""
    arms = [arm_named(name) for name in body["arms"]]
    return comparisons.launch(_selection(body), arms, fresh=body["fresh"], **_launch(request, body))


@routes.post("comparisons/estimate/", body=NewComparison, gives=Estimate)
def estimate_comparison(request: Request, body: Data) -> Data:
    """Estimate what a comparison would cost."""
    comparisons.check_arms(arms := [arm_named(name) for name in body["arms"]])
    return _estimate_of_arms(body, arms)


@with_options(TRIAL)
class NewTrial(Launch):
    """Name a card or a proposal."""

    card = Reference(Card, required=False)
    proposal = Reference(Proposal, required=False)
    dataset = Reference(Dataset, required=False, help_text="Where to find problems that reach the block.")

    def validate(self, body: Data) -> Data:
        if ("card" in body) == ("proposal" in body):
            raise s.ValidationError("Name either a card or a proposal.")
        return body


@routes.post("trials/", body=NewTrial, gives=JobDetail, status=202)
def launch_trial(request: Request, body: Data) -> Job:
    """Run a block with and without one change, both drawn afresh. The job names the trial."""
    subject = body.get("card") or body["proposal"]
    return trials.launch(subject, calls=body["calls"], dataset=body.get("dataset"), **_launch(request, body))


@routes.post("trials/estimate/", body=NewTrial, gives=Estimate)
def estimate_trial(request: Request, body: Data) -> Data:
    """Estimate what a trial would cost."""
    tree = (body.get("card") or body["proposal"]).tree
    return estimates.of_trial(
        tree, body.get("dataset"), body["calls"], RoleEndpoints.named_in(body)
    ).as_json()


@with_options(EFFECTS)
class NewMeasurement(Launch):
    tree = Reference(Tree)
    domain = s.CharField(max_length=MAX_NAME, required=False, help_text="Measure only this domain's blocks.")
    dataset = Reference(
        Dataset, required=False, help_text="Whose train problems to use. Left out: those of recent runs."
    )


def _effect_plan(body: Data) -> EffectPlan:
    dataset = body["dataset"].pk if "dataset" in body else None
    return EffectPlan(
        body["tree"].pk, domain=body.get("domain"), dataset=dataset, **chosen(EFFECTS.options, body)
    )


@routes.post("measurements/", body=NewMeasurement, gives=JobDetail, status=202)
def launch_measurement(request: Request, body: Data) -> Job:
    """Measure the effect of each card and pending proposal at once. The job names the measurement."""
    return effect_jobs.launch(_effect_plan(body), **_launch(request, body))


@routes.post("measurements/estimate/", body=NewMeasurement, gives=Estimate)
def estimate_measurement(request: Request, body: Data) -> Data:
    """Estimate what a measurement of effects would cost."""
    return estimates.of_effects(_effect_plan(body), RoleEndpoints.named_in(body)).as_json()


@with_options(REPRODUCTION)
class NewReproduction(Measurement, Teachers):
    train_dataset = Reference(Dataset, required=False, help_text="Left out: the dataset that is measured.")
    arms = s.ListField(
        child=s.ChoiceField(list(reproduction.ARMS)), default=list, help_text="Left out: all of the paper's."
    )


def _reproduction(body: Data) -> Data:
    train = body.get("train_dataset") or body["dataset"]
    plan, selection = reproduction.prepare(train, body["dataset"], chosen(REPRODUCTION.options, body))
    return {
        "plan": plan,
        "selection": selection,
        "names": reproduction.chosen_arms(body["arms"], RoleEndpoints.named_in(body)),
        "fresh": body["fresh"],
    }


@routes.post("reproductions/", body=NewReproduction, gives=JobDetail, status=202)
def launch_reproduction(request: Request, body: Data) -> Job:
    """Learn and measure the paper's arms. The result is a comparison, with its job's id."""
    return reproduction.launch(**_reproduction(body), **_launch(request, body))


@routes.post("reproductions/estimate/", body=NewReproduction, gives=Estimate)
def estimate_reproduction(request: Request, body: Data) -> Data:
    """Estimate what a reproduction would cost."""
    return estimates.of_reproduction(**_reproduction(body), models=RoleEndpoints.named_in(body)).as_json()
