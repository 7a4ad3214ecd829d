import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from tests.endpoint import ScriptedEndpoint, UnknownPrompt


def test_an_unknown_prompt_fails_the_test_even_if_the_caller_ignores_the_error():
    body = json.dumps({"messages": [{"role": "user", "content": "You are the tutor.\n\nProblem:\n1 + 1"}]})
    with pytest.raises(UnknownPrompt, match="You are the tutor"), ScriptedEndpoint() as model:
        request = Request(f"{model.url}/chat/completions", body.encode())
        with pytest.raises(HTTPError, match="400"):
            urlopen(request)
