"""Does a learned tree make a real model better? Every step is one of KACE's own commands.

    python -m benchmarks.study symptoms DATA FOLDER learn --solver URL MODEL --teacher URL MODEL
    python -m benchmarks.study symptoms DATA FOLDER test

DATA holds symptom_{train,val,test}.jsonl from github.com/metaevo-ai/meta-context-engineering, or for the
study "formula", formula_{train,val,test}.jsonl from github.com/ace-agent/ace. FOLDER keeps the workspace, so
a step that is stopped goes on where it was. Each `learn` adds rounds and freezes a version, and `test`
measures the latest. API keys are read from SOLVER_API_KEY and TEACHER_API_KEY, if they are set.
"""

import argparse
import itertools
import json
import os
import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import Workspace
from solver.engine.tree import card_text

VALIDATION_SIZE = 50


@dataclass(frozen=True)
class Study:
    files: str
    task: str
    instructions: str
    max_tokens: int
    grader: tuple[str, ...]
    train_limit: int
    method: str
    reminder: str = ""


STUDIES = {
    "symptoms": Study(
        "symptom",
        "Name the diagnosis that fits a patient's description.",
        "Reply with exactly one of the labels below, and nothing else. Do not explain.",
        16,
        ("label",),
        train_limit=200,
        method="auto",
        reminder="Which fits best? Reply with the label only.",
    ),
    "formula": Study(
        "formula",
        "Answer a question in finance.",
        "Reply in one short line, with no words: one calculation, then the result in \\boxed{} as a plain "
        "number with 2 decimals. If the calculation is long, leave it out.\n"
        "For example: (80 - 20) / 40 = \\boxed{1.50}",
        128,
        ("number", "--decimals", "2"),
        train_limit=100,
        method="playbook-single",
    ),
}


def rows_of(study, data, split):
    rows = map(json.loads, (data / f"{study.files}_{split}.jsonl").read_text().splitlines())
    if study.files == "symptom":
        return [{"problem": row["question"], "answer": row["answer"]} for row in rows]
    # As in ACE, the solver sees the question without the formula that comes before it.
    question = re.compile(r'Question: "?(.*?)"?\.? ?Answer:\s*$', re.DOTALL)
    return [{"problem": question.search(row["context"])[1], "answer": row["target"]} for row in rows]


def set_up(place, name, study, options):
    """The test split is imported now, so that its duplicates among the training problems are withheld."""
    for split, file in (("train", "train"), ("validation", "val"), ("test", "test")):
        rows = rows_of(study, options.data, file)
        if split == "validation":
            rows = random.Random(0).sample(rows, VALIDATION_SIZE)
        path = place.folder / f"{name}-{split}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        grader = ("--grader", *study.grader) if split == "train" else ()
        print(place.kace("dataset", "import", path, "--name", name, "--split", split, *grader))
    for role, more in (("solver", ("--max-tokens", study.max_tokens)), ("teacher", ())):
        url, model = getattr(options, role)
        key = ("--api-key-env", variable) if (variable := f"{role.upper()}_API_KEY") in os.environ else ()
        settings = ("--concurrency", options.concurrency, "--timeout", 7200, *more, *key)
        place.kace("endpoint", "add", role, "--base-url", url, "--model", model, *settings)


def run(place, *arguments):
    """Shows the command's progress, and returns its JSON."""
    command = place.command(*arguments, "--json")
    return json.loads(
        subprocess.run(command, env=place.environment, stdout=subprocess.PIPE, check=True).stdout
    )


def versions(place):
    return {tree["name"]: tree["versions"] for tree in place.kace("tree", "list", "--json")}


def learn(place, name, study, options):
    if not (known := versions(place)):
        set_up(place, name, study, options)
    if options.tree not in known:
        settings = ("--task", study.task, "--instructions", study.instructions, "--method", study.method)
        place.kace("tree", "create", options.tree, "--for", name, "--reminder", study.reminder, *settings)
    plan = ("--dataset", name, "--limit", study.train_limit, "--rounds", options.rounds, "--autopilot")
    result = run(place, "learn", options.tree, *plan, "--solver", "solver", "--teacher", "teacher")
    print(json.dumps(result, indent=1), place.kace("tree", "freeze", options.tree))
    place.kace(
        "tree", "export", f"{options.tree}@{versions(place)[options.tree]}", "-o", place.folder / "tree.json"
    )


def example_cards(rows, room, like):
    """Training rows in a seeded order, each answer in turn, until they fill `room` characters."""
    by_answer = {}
    for row in random.Random(0).sample(rows, len(rows)):
        by_answer.setdefault(row["answer"], []).append(row)
    cards = []
    for row in filter(None, itertools.chain(*itertools.zip_longest(*by_answer.values()))):
        text = {"title": "Example", "use_when": "", "body": f"{row['problem']}\nAnswer: {row['answer']}"}
        if (room := room - len(card_text(**text))) < 0:
            break
        cards.append(like | text | {"number": len(cards) + 1, "tier": "universal", "domain": "any"})
    return cards


def test(place, name, study, options):
    learned = f"{options.tree}@{versions(place)[options.tree]}"
    export = json.loads(place.kace("tree", "export", learned))
    if name == "formula":
        arms = [f"single:{learned}", learned]
    else:
        if (examples := f"{options.tree}-examples") not in versions(place):
            cards = export["cards"]
            room = sum(len(card_text(card["title"], card["use_when"], card["body"])) for card in cards)
            chosen = example_cards(rows_of(study, options.data, "train"), room, cards[0])
            changes = {
                "cards": chosen,
                "prompts": export["prompts"] | {"cards": "Examples, with their answers:"},
                "policy": export["policy"] | {"method": "playbook-single"},
                "provenance": {},
            }
            (path := place.folder / "examples.json").write_text(json.dumps(export | changes))
            place.kace("tree", "import", path, "--name", examples)
        arms = [f"best-of-5:{learned}", learned, f"kace:{learned}", f"{examples}@1"]
    result = run(place, "compare", name, *arms, "--split", options.split, "--solver", "solver")
    (place.folder / f"{options.split}.json").write_text(json.dumps(result, indent=1))
    print(json.dumps(result, indent=1))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("step", choices=("learn", "test"))
    parser.add_argument("--solver", nargs=2, metavar=("URL", "MODEL"))
    parser.add_argument("--teacher", nargs=2, metavar=("URL", "MODEL"))
    parser.add_argument("--concurrency", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--tree", help="Another name starts afresh, and reuses the stored replies.")
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    options = parser.parse_args()
    options.tree = options.tree or options.study
    if not (options.folder / "home").exists() and not (options.solver and options.teacher):
        parser.error("The first step needs --solver and --teacher.")
    options.folder.mkdir(parents=True, exist_ok=True)
    step = learn if options.step == "learn" else test
    step(Workspace(options.folder), options.study, STUDIES[options.study], options)


if __name__ == "__main__":
    main()
