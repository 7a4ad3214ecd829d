"""Names a problem's domain."""

import re
from collections.abc import Sequence
from string import Template
from typing import NamedTuple

from solver.engine.llm.calls import Ask, Request, user_message
from solver.engine.tree import Tree

_SYNONYMS = {"counting and probability": "combinatorics", "combinatorics": "counting and probability"}


class Classification(NamedTuple):
    domain: str
    unread: bool = False


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold().replace("&", " and ")))


def domain_named(name: str, domains: Sequence[str]) -> str | None:
    if name in domains:
        return name
    known = {_words(domain): domain for domain in domains}
    words = _words(name)
    return (known.get(words) or known.get(_SYNONYMS.get(words, words))) if words else None


def read_domain(reply: str, domains: Sequence[str]) -> str | None:
    """A domain that stands alone on the first or last line, or else the only one that is mentioned."""
    lines = [line for line in reply.splitlines() if line.strip()] or [""]
    edges = {domain_named(re.sub(r"^.*:|\\[a-z]+", "", line), domains) for line in (lines[0], lines[-1])}
    mentioned = edges - {None}
    rest = f" {_words(reply)} "
    if len(mentioned) != 1:
        # Longest first, so that "intermediate algebra" is not also "algebra". In prose, "other" is a word.
        for domain in sorted(set(domains) - {"other"}, key=len, reverse=True):
            if (words := f" {_words(domain)} ") in rest:
                mentioned.add(domain)
                rest = rest.replace(words, " | ").replace(words, " | ")
    return mentioned.pop() if len(mentioned) == 1 else None


async def classify(tree: Tree, problem: str, subject: str, ask: Ask) -> Classification:
    if len(tree.domains) == 1:
        return Classification(tree.domains[0])
    if tree.policy.trust_labels and (labelled := domain_named(subject, tree.domains)):
        return Classification(labelled)
    listed = "\n".join(f"- {domain}" for domain in tree.domains)
    prompt = Template(tree.prompts.classifier).safe_substitute(
        task=tree.task, domains=listed, problem=problem
    )
    for attempt in range(2):
        reply = await ask(Request("classify", user_message(prompt), attempt, role="classifier"))
        if reply.finish == "stop" and (domain := read_domain(reply.text, tree.domains)):
            return Classification(domain)
    return Classification(tree.domains[-1], unread=True)
