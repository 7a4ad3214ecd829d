import json
import random
import re

import pytest

from cards import trees
from cards.exchange import imports, playbooks
from tests.exported_tree import ADA

TWO = ["Check roots.", "Round last."]
SKILLS = {
    f"checks-0000{n}": {"id": f"checks-0000{n}", "section": "checks", "content": text, "helpful": 1}
    for n, text in enumerate(TWO)
}


def read(text, name="notes"):
    return playbooks.read(text.encode(), name)


@pytest.mark.parametrize(
    ("text", "bodies"),
    [
        ("## Book\n### Checks\n- [chk-00001] helpful=12 harmful=0 :: Check roots.\n- Round last.", TWO),
        ("[chk-00001] Check roots.\n### Next\n[safe_division_rules-00002] Round last.", TWO),
        ("[chk-NEW] helpful=1 harmful=0 :: Check roots.\n[dec-003] :: Round last.", TWO),
        ("1. **[a1b2]** (helpful=1, harmful=0) Check roots.\n2. [chk-NEW] Round last.", TWO),
        ("[chk-001] Count\n[n-1] times.", ["Count\n[n-1] times."]),
        (json.dumps({"skills": SKILLS, "sections": {"checks": list(SKILLS)}, "next_id": 2}), TWO),
        (json.dumps({"description": "Mine", "tags": ["a"], "bullets": list(SKILLS.values())}), TWO),
        ('[{"body": "Factor.", "example": "$x^2-1$", "answer": 4}]', ["Factor.\n\nExample: $x^2-1$"]),
        ("title,body,Worked example\nA,Factor.,6 = 2·3", ["Factor.\n\nWorked example: 6 = 2·3"]),
        ("- Check roots.\n# Notes\n- Round last.\n## A\na\n## B\nb", [*TWO, "a", "b"]),
        (
            "---\ntags:\n- mine\n---\n# Tips\nMine.\n\n- [Top](#top)\n- Check roots.\n* * *\n- Round last.",
            TWO,
        ),
        (f"```json\n{json.dumps(TWO)}\n```\n", TWO),
        ("```csv\ntitle,body\nA,Check roots.\nB,Round last.\n```", TWO),
        ("- **Never** divide by zero", ["**Never** divide by zero"]),
        ("- **Square** both sides, **then**: check", ["**Square** both sides, **then**: check"]),
        ("- Don't: divide by zero\n- **Roots.** Check roots.", ["Don't: divide by zero", "Check roots."]),
        ("# Things to avoid\n- Rounding early", ["Things to avoid: Rounding early"]),
        ("- Check roots.\n\nNever:\n- round early", ["Check roots.", "Never: round early"]),
        ("- Use\n$$\na\n- b\n$$\n- Or\n\\[\nc\n+ d\n\\]", ["Use\n$$\na\n- b\n$$", "Or\n\\[\nc\n+ d\n\\]"]),
        ("- [chk-001] Use\n$$\na\n- b\n$$", ["Use\n$$\na\n- b\n$$"]),
    ],
)
def test_cards_keep_their_meaning(text, bodies):
    assert [entry.body.strip() for entry in read(text).entries] == bodies


def test_unused_text_is_listed_with_its_lines():
    unused = read("Draft.\n\nBy me.\n# Notes\nMine.\n## A\na\n## B\nb").unused
    assert list(map(str, unused)) == ["Lines 1–3: Draft.\n\nBy me.", "Line 4: Notes", "Line 5: Mine."]


# Each @ becomes a word that occurs nowhere else.
MARKDOWN = [
    *(
        "",
        "",
        "@ @.",
        "# @",
        "## @",
        "## @",
        "### @",
        "#### @",
        "## MS · @",
        "- @",
        "* @: @",
        "  - @",
        "1. @",
    ),
    *(
        "- **@** @",
        "- **@**: @",
        "- When @: @",
        "@:",
        "Use when: @",
        "Tier: @",
        "Card: @",
        "> @",
        "| @ | @ |",
    ),
    *("**Type:** @ · **Type:** @", "$$", "```", "---", "- [@](#top)"),
]
ACE = ["[shr-00001] @", "- [a_b-NEW] helpful=1 harmful=0 :: @: @", "[G1]. If @: @"]
CHEATSHEET = [
    *(
        "<memory_item>",
        "</memory_item>",
        "<description>When @: @",
        "</description>",
        "<example>@",
        "</example>",
    ),
    *("** Count: 2", "** Count: @", "@ (Reference: @) (Reference: @)", "@: @", "@", ""),
]
FIELDS = ["title", "body", "content", "example", "id", "section", "domain", "cards", "G1", "situation"]


def some_json(draw, depth=0):
    kind = draw.choice("ld" if not depth else "slddd" if depth < 3 else "sssld" if depth < 6 else "s")
    if kind == "s":
        return "@"
    values = {name: some_json(draw, depth + 1) for name in draw.sample(FIELDS, draw.randint(1, 3))}
    return values if kind == "d" else list(values.values())


def some_file(draw):
    kind = draw.choice(["md", "md", "ace", "cheatsheet", "json", "csv"])
    if kind == "json":
        return kind, json.dumps([{"body": "@"}, some_json(draw)] if draw.random() < 0.2 else some_json(draw))
    if kind == "csv":
        header = ["body", *draw.sample(["title", "example", "id", "domain", "", "text"], 3)]
        rows = [",".join(draw.choices(["@", "@", "", '"@\n@"'], k=4)) for _ in range(4)]
        return kind, "\n".join([*draw.choices(["@", "@,@,@,@,@", ""], k=2), ",".join(header), *rows])
    shapes = {"md": MARKDOWN, "ace": MARKDOWN + ACE * 3, "cheatsheet": CHEATSHEET}[kind]
    return kind, "\n".join(draw.choices(shapes, k=draw.randint(3, 20)))


def test_every_line_is_in_a_card_or_listed_as_unused(db):
    tree, draw, imported = trees.create("target", ADA), random.Random(0), 0
    for _ in range(400):
        kind, shape = some_file(draw)
        text = re.sub("@", lambda found: f"w{found.start()}w", shape)
        try:
            result = imports.import_cards(tree, text.encode(), f"file.{kind}", ADA, dry_run=True)
        except imports.InvalidInput as error:
            assert "holds no cards" in str(error) or "empty" in str(error), text
            continue
        imported += 1
        # A proposal's reason says where its card was, with a cheatsheet's references.
        reasons = [entry.where for entry in read(text, f"file.{kind}").entries if kind == "cheatsheet"]
        shown = [*(each.text for each in [*result.drafts, *result.unused]), *result.warnings, *reasons]
        assert set(re.findall(r"w\d+w", text)) <= set(re.findall(r"w\d+w", " ".join(shown))), text
    assert imported > 250
