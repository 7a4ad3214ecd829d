"""Simulates the solver, the classifier, the teacher and the curator, each with typical mistakes."""

import random
import re
from collections import Counter

from kace_web.demo.simulator import tickets
from kace_web.demo.simulator.topics import TOPICS, Topic, fill, recognise

_OPENINGS = ("Let us see what is asked.", "We work it out directly.", "This is a standard kind of question.")
_VAGUE = "Read the question carefully, work neatly, and check every step before you answer."
_TIP = "Try the smallest case by hand before trusting the result."


class SimulatedModel:
    def __init__(self, seed: int = 0) -> None:
        self._seed = seed
        self._draws: Counter[int] = Counter()

    def reply(self, prompt: str) -> str:
        # The nth reply to a prompt is always the same, in whatever order requests arrive.
        self._draws[hash(prompt)] += 1
        rng = random.Random(f"{self._seed} {self._draws[hash(prompt)]} {prompt}")
        roles = {
            "You diagnose": _diagnose,
            "You are the teacher": _teach,
            "You are the curator": _curate,
            "You check a knowledge card": _check,
            "You tried this": _reflect,
            "You file knowledge cards": _file,
            "You judge whether": _judge,
            "You set up a tree": _suggest_task,
            "Name the domain": _classify,
            "Choose the knowledge cards": _route,
            "I provided an assistant": _rewrite_instructions,
        }
        for opening, respond in roles.items():
            if prompt.startswith(opening):
                return respond(prompt, rng)
        return _solve(prompt, rng)


def _tag_text(text: str, tag: str) -> str:
    return "\n".join(re.findall(rf"<{tag}>(.*?)</{tag}>", text, re.DOTALL))


def _topic_taught_by(text: str) -> Topic | None:
    return next((topic for topic in TOPICS if topic.title in text or topic.body[:60] in text), None)


def _topic_with_false_rule_in(text: str) -> Topic | None:
    return next((topic for topic in TOPICS if topic.false_rule in text), None)


def _solve(prompt: str, rng: random.Random) -> str:
    context, _, problem = prompt.rpartition("Problem:\n")
    if rule := tickets.recognise(problem):
        return tickets.answer(rule, context, rng)
    if not (found := recognise(problem)):
        return "I am a simulation, and can solve only problems like those of the demo's dataset."
    topic, a, b = found
    chance = random.Random(f"{topic.title} {a} {b}").choice((0.1, 0.15, 0.25, 0.4, 0.6, 0.9))
    if topic.false_rule in context:
        chance *= 0.15
    elif topic.title in context or topic.body[:60] in context:
        chance += (1 - chance) * 0.7
    if rng.random() < chance:
        working, answer = topic.working, topic.answer(a, b)
    else:
        slip = 0 if rng.random() < 0.4 else rng.choice([step for step in range(-12, 13) if step])
        working, answer = topic.wrong_working, abs(topic.mistake(a, b) + slip)
        if answer == topic.answer(a, b):
            answer += 13  # Wrong working must not give the right answer.
    return (
        f"{rng.choice(_OPENINGS)}\n\n{fill(working, a, b, answer)}\n\nSo the answer is $\\boxed{{{answer}}}$."
    )


def _classify(prompt: str, _: random.Random) -> str:
    domains = re.findall(r"^- (.+)$", prompt.partition("Problem:")[0], re.MULTILINE) or ["other"]
    found = recognise(prompt)
    return found[0].domain if found and found[0].domain in domains else domains[-1]


def _statements(prompt: str) -> list[tuple[str, str]]:
    return re.findall(r'<problem number="(\d+)">\s*<statement>(.*?)</statement>', prompt, re.DOTALL)


def _diagnose(prompt: str, _: random.Random) -> str:
    diagnoses, attempts = [], prompt.split("<problem number=")[1:]
    cards = re.findall(r"^(\d+)\. (.*)$", _tag_text(prompt, "existing_cards"), re.MULTILINE)
    for (number, statement), shown in zip(_statements(prompt), attempts, strict=False):
        topic, mistake = "Unknown", "It gave another answer than the right one."
        if found := recognise(statement):
            topic, mistake = found[0].title, f"It acts as if this were true: “{found[0].false_rule}”"
        elif rule := tickets.recognise(statement):
            topic, mistake = rule.title, f"It was sent to {rule.tempting}."
        paragraphs = shown.partition("</wrong_attempt>")[0].partition("<wrong_attempt>")[2].split("\n\n")
        fields = {
            "problem": number,
            "step": paragraphs[len(paragraphs) // 2].strip().rpartition("\n")[2][:300],
            "mistake": mistake,
            "cause": "knowledge",
            "topic": topic,
            "card": next((card for card, text in cards if topic in text), "none"),
        }
        tags = "".join(f"<{name}>{text}</{name}>\n" for name, text in fields.items())
        diagnoses.append(f"<diagnosis>\n{tags}</diagnosis>")
    return "\n\n".join(diagnoses)


def _card(title: str, use_when: str, body: str, kind: str, problems: list[str], reason: str) -> str:
    fields = {"title": title, "use_when": use_when, "body": body, "type": kind}
    fields |= {"problems": ", ".join(problems), "reason": reason}
    return "\n".join(["<card>", *(f"<{name}>{text}</{name}>" for name, text in fields.items()), "</card>"])


def _teach(prompt: str, rng: random.Random) -> str:
    known = "".join(_tag_text(prompt, tag) for tag in ("existing_cards", "proposed_cards", "rejected_cards"))
    drafted = _tag_text(prompt, "draft_cards")
    misrouted: dict[tickets.Rule, list[str]] = {}
    failed: dict[Topic, list[tuple[str, int, int]]] = {}
    for number, statement in _statements(prompt):
        if found := recognise(statement):
            failed.setdefault(found[0], []).append((number, *found[1:]))
        elif (rule := tickets.recognise(statement)) and rule.title not in known:
            misrouted.setdefault(rule, []).append(number)
    cards = [
        _card(rule.title, rule.use_when, rule.body, "rule", numbers, f"It was sent to {rule.tempting}.")
        for rule, numbers in misrouted.items()
    ]
    for topic, cases in failed.items():
        if topic.title in known:
            continue
        numbers, (_, a, b) = [case[0] for case in cases], cases[0]
        reason = f"The wrong attempts act as if this were true: “{topic.false_rule}”"
        cards.append(_card(topic.title, topic.use_when, topic.body, topic.type, numbers, reason))
        leak = f"{fill(topic.problem, a, b)} The answer is {topic.answer(a, b)}."
        bad_cards = (
            (f"A shortcut in {topic.domain}", topic.use_when, topic.false_rule, "lemma"),
            ("A result to remember", "This question comes up.", leak, "lemma"),
            ("Be careful", "Any problem.", _VAGUE, "verification"),
        )
        if topic.title not in drafted and rng.random() < 0.45:
            cards.append(_card(*rng.choice(bad_cards), numbers[:1], "It would have given the answer sooner."))
    if "go beyond these failures" in prompt:
        unseen = [topic for topic in TOPICS if topic not in failed and topic.title not in known]
        cards += [
            _card(t.title, t.use_when, t.body, t.type, [], "Probably also missing.") for t in unseen[:1]
        ]
    return "The attempts share one misconception.\n\n" + ("\n\n".join(cards) or "<no_cards/>")


def _curate(prompt: str, rng: random.Random) -> str:
    changes = []
    for number, text in re.findall(r'<card id="(\d+)"[^>]*>(.*?)</card>', prompt, re.DOTALL):
        topic, luck = _topic_taught_by(text), rng.random()
        if _topic_with_false_rule_in(text) or _VAGUE in text or "A result to remember" in text:
            change = {"action": "deprecate", "reason": "It teaches nothing true and general."}
        elif "also asked for this in" in text:
            change = {"action": "relocate", "tier": "universal", "reason": "Problems at both tiers need it."}
        elif topic and _TIP not in text and luck < 0.5:
            change = {
                "action": "edit",
                "body": f"{topic.body} {_TIP}",
                "reason": "Attempts apply it carelessly.",
            }
        elif luck > 0.88:
            change = {"action": "deprecate", "reason": "A problem still failed after reading it."}
        else:
            continue
        tags = "".join(f"<{name}>{value}</{name}>\n" for name, value in change.items())
        changes.append(f"<change>\n<id>{number}</id>\n{tags}</change>")
    return "\n\n".join(changes) or "<no_changes/>"


def _check(prompt: str, _: random.Random) -> str:
    card = _tag_text(prompt, "proposed_card")
    false, topic = _topic_with_false_rule_in(card), _topic_taught_by(card)
    others = re.findall(r"^(\d+)\. (.*)$", _tag_text(prompt, "other_cards"), re.MULTILINE)
    same = next((number for number, text in others if topic and _topic_taught_by(text) is topic), "none")
    counterexample = false.counterexample if false else "none"
    return f"<counterexample>{counterexample}</counterexample>\n<same_as>{same}</same_as>"


def _judge(prompt: str, _: random.Random) -> str:
    reference, answer = (_tag_text(prompt, tag).strip().casefold() for tag in ("reference", "answer"))
    verdict, reason = ("correct", "is the same as") if reference == answer else ("incorrect", "differs from")
    return f"<reason>The answer {reason} the reference.</reason>\n<verdict>{verdict}</verdict>"


def _suggest_task(prompt: str, _: random.Random) -> str:
    if tickets.recognise(prompt):
        return f"<task>{tickets.TASK}</task>\n<domains>\ngeneral\n</domains>"
    domains = "\n".join(dict.fromkeys(topic.domain for topic in TOPICS))
    return f"<task>Solve a contest problem.</task>\n<domains>\n{domains}\n</domains>"


def _reflect(prompt: str, rng: random.Random) -> str:
    found = recognise(prompt)
    return f"I went too fast. {found[0].body if found and rng.random() < 0.6 else _VAGUE}"


def _route(prompt: str, _: random.Random) -> str:
    found = recognise(prompt)
    cards = re.findall(r"^(\d+)\. (.*)$", prompt, re.MULTILINE)
    return ", ".join(number for number, text in cards if found and found[0].title in text) or "none"


def _rewrite_instructions(prompt: str, _: random.Random) -> str:
    lessons = [topic.body for topic in TOPICS if topic.body in prompt or topic.pattern.search(prompt)]
    return "```\nSolve the problem step by step, and end with \\boxed{}.\n" + "\n".join(lessons) + "\n```"


def _file(prompt: str, _: random.Random) -> str:
    hints = {
        "geometry": "triangle|angle|circle",
        "number theory": "prime|modul|divis",
        "combinatorics": "count",
    }
    domain = next(
        (name for name, words in hints.items() if re.search(words, _tag_text(prompt, "card"), re.I)), "any"
    )
    return f"<tier>universal</tier>\n<domain>{domain}</domain>\n<type>lemma</type>"
