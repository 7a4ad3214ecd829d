"""A real HTTP endpoint for tests: the demo's simulated model, which a test can script and inspect."""

import asyncio
import inspect
import json

from aiohttp import web

from kace_web.demo.simulator.server import SimulatedEndpoint, completion

# How the prompts of each role start. A test that sends other solver instructions adds them here.
OPENINGS = {
    "diagnosis": "You diagnose",
    "teacher": "You are the teacher",
    "curator": "You are the curator",
    "opinion": "You check a knowledge card",
    "classifier": "Name the domain",
    "router": "Choose the knowledge cards",
    "reflection": "You tried this",
    "filing": "You file knowledge cards",
    "gepa": "I provided an assistant",
    "judge": "You judge whether",
    "suggestion": "You set up a tree",
    "probe": "What is 6 times 7?",
    # The default instructions, those that the simulated model writes for GEPA, and those that tests set.
    "solver": (
        "Solve the mathematics problem below",
        "Solve the problem step by step",
        "Be right.",
        "Task: ",
    ),
}


class UnknownPrompt(AssertionError):
    """A check on one role's prompts would pass without looking if they were taken for another role's."""


def role_of(prompt):
    for role, opening in OPENINGS.items():
        if prompt.startswith(opening):
            return role
    raise UnknownPrompt(f"No entry of OPENINGS in tests/endpoint.py matches this prompt: {prompt[:200]!r}")


def error(status, message, code=None, **headers):
    return web.json_response({"error": {"message": message, "code": code}}, status=status, headers=headers)


def prompt_of(body):
    contents = (message["content"] for message in body["messages"])
    return "\n".join(
        each if isinstance(each, str) else "".join(part["text"] for part in each) for each in contents
    )


def event(finish=None, **delta):
    return f"data: {json.dumps({'choices': [{'delta': delta, 'finish_reason': finish}]})}\n\n".encode()


def events(whole, with_usage):
    """A whole reply as a server streams it, with its text in two pieces."""
    (choice,) = whole["choices"]
    text = choice["message"]["content"]
    facts = {name: value for name, value in whole.items() if with_usage or name != "usage"}
    last = f"data: {json.dumps({**facts, 'choices': []})}\n\ndata: [DONE]\n\n".encode()
    half = len(text) // 2
    return event(content=text[:half]) + event(choice["finish_reason"], content=text[half:]) + last


class ScriptedEndpoint(SimulatedEndpoint):
    """Set `script` to a function (or coroutine) of the prompt and the request's body. It returns the
    reply's text (streamed), a whole JSON body, a response, or None to let the simulated model answer."""

    def __init__(self):
        super().__init__()
        self.script = lambda prompt, body: None
        self.bodies, self.headers, self.answered = [], [], []
        self.in_flight = self.peak = 0
        self._unknown_prompts = []

    def __exit__(self, *details):
        """Raises in the test's thread, since an error in the server's thread would not fail the test."""
        super().__exit__(*details)
        if self._unknown_prompts:
            raise self._unknown_prompts[0]

    def prompts(self, role=None):
        sent = map(prompt_of, self.bodies)
        return [prompt for prompt in sent if role in (None, role_of(prompt))]

    def forget(self):
        self.bodies, self.headers, self.answered, self.peak = [], [], [], 0

    async def complete(self, request):
        body = await request.json()
        prompt = prompt_of(body)
        try:
            role_of(prompt)
        except UnknownPrompt as unknown:
            self._unknown_prompts.append(unknown)
            return error(400, str(unknown))
        self.bodies.append(body)
        self.headers.append(request.headers)
        self.request = request
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            reply = self.script(prompt, body)
            reply = await reply if inspect.isawaitable(reply) else reply
            if isinstance(reply, web.StreamResponse):
                return reply
            await asyncio.sleep(self.latency)
        finally:
            self.in_flight -= 1
        self.answered.append(prompt)
        reply = self.model.reply(prompt) if reply is None else reply
        if isinstance(reply, str) and body.get("stream"):
            stream = events(completion(prompt, reply), "stream_options" in body)
            return web.Response(body=stream, content_type="text/event-stream")
        return web.json_response(completion(prompt, reply) if isinstance(reply, str) else reply)

    async def open_stream(self):
        """For a script that writes its own events. Call it before the script first waits."""
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(self.request)
        return response
