"""Code that calls a label, and gives feedback on its answer."""

import json
import shlex

from cards.models import Label

VARIABLE = "KACE_API_KEY"
_PROBLEMS = {
    "math": "What is 6 times 7?",
    "number": "What is 6 times 7?",
    "choice": "What is 6 times 7?\nA. 36\nB. 42\nC. 48",
}
_PYTHON = """\
{imports}from openai import OpenAI

client = OpenAI(base_url={url}, api_key={key})
reply = client.chat.completions.create(
    model={model},
    messages=[{{"role": "user", "content": {problem}}}],
)
print(reply.kace["answer"])

# Once you know whether it was right:
# client.post("/feedback", cast_to=object, body={{"id": reply.id, "correct": True}})
"""


def snippets(label: Label, base_url: str, secret: str | None) -> dict[str, str]:
    """Without the key's `secret`, they read it from the environment."""
    problem = _PROBLEMS.get(label.tree.kind.name, "Put your own text here.")
    literals = {"url": base_url, "model": str(label), "problem": problem}
    python = _PYTHON.format(
        imports="" if secret else "import os\n\n",
        key=json.dumps(secret) if secret else f'os.environ["{VARIABLE}"]',
        **{name: json.dumps(value, ensure_ascii=False) for name, value in literals.items()},
    )
    body = {"model": str(label), "messages": [{"role": "user", "content": problem}]}
    curl = (
        f"curl {shlex.quote(base_url + '/chat/completions')}",
        f'-H "Authorization: Bearer {secret or "$" + VARIABLE}"',
        '-H "Content-Type: application/json"',
        f"-d {shlex.quote(json.dumps(body, ensure_ascii=False))}",
    )
    return {"Python": python, "curl": " \\\n  ".join(curl)}
