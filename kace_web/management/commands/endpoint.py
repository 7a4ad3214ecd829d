import json
import os
import sys
from typing import Annotated, Any

from django_typer.management import command
from typer import Argument, Option

from kace_web.management.base import KaceCommand
from kace_web.management.printing import print_table
from solver import endpoints
from solver.engine.llm.addresses import environment_key
from solver.errors import InvalidInput
from solver.models import Endpoint

Name = Annotated[str, Argument()]
Concurrency = Annotated[int | None, Option(help="Maximum concurrent calls. Default: 8.")]
MaxTokens = Annotated[int | None, Option(help="The token limit of each reply. Default: 0, for no limit.")]
Temperature = Annotated[float | None, Option(help="Default: 0.7.")]
Effort = Annotated[str | None, Option(help="Such as low or high, for models that take it.")]
Timeout = Annotated[int | None, Option(help="Seconds that one reply may take. Default: 1800.")]
ExtraBody = Annotated[str | None, Option(help="A JSON object of more request fields.")]
EmbeddingModel = Annotated[str | None, Option(help="The model that the embedding method uses.")]
Price = Annotated[float | None, Option(help="Dollars for a million tokens.")]
Flex = Annotated[bool | None, Option("--flex/--no-flex", help="Use the slower, half-price tier.")]
KeyVariable = Annotated[str | None, Option(help="The environment variable that holds the API key.")]
KeyFromStdin = Annotated[bool, Option("--api-key-stdin", help="Read the API key from standard input.")]


class Command(KaceCommand):
    help = "Add, edit, list and test model endpoints."

    @command()
    def add(
        self,
        name: Name,
        base_url: Annotated[str, Option(help="Usually ends in /v1.")],
        model: Annotated[str, Option()],
        concurrency: Concurrency = None,
        max_tokens: MaxTokens = None,
        temperature: Temperature = None,
        reasoning_effort: Effort = None,
        timeout: Timeout = None,
        extra_body: ExtraBody = None,
        embedding_model: EmbeddingModel = None,
        input_price: Price = None,
        output_price: Price = None,
        cached_input_price: Price = None,
        flex: Flex = None,
        api_key_env: KeyVariable = None,
        api_key_stdin: KeyFromStdin = False,
    ) -> None:
        """Add an endpoint. OPENAI_API_KEY is used only for OPENAI_BASE_URL or, if unset, for OpenAI."""
        endpoint = _apply_options(Endpoint(), locals())
        endpoints.save(
            endpoint, api_key=_read_api_key(api_key_env, api_key_stdin) or environment_key(base_url)
        )
        key = "with" if endpoint.has_key else "without"
        print(f'Added "{endpoint}", {key} an API key. `kace endpoint test` makes one call to check it.')

    @command()
    def edit(
        self,
        name: Name,
        base_url: Annotated[str | None, Option(help="Changing it clears the API key.")] = None,
        model: Annotated[str | None, Option()] = None,
        concurrency: Concurrency = None,
        max_tokens: MaxTokens = None,
        temperature: Temperature = None,
        reasoning_effort: Effort = None,
        timeout: Timeout = None,
        extra_body: ExtraBody = None,
        embedding_model: EmbeddingModel = None,
        input_price: Price = None,
        output_price: Price = None,
        cached_input_price: Price = None,
        flex: Flex = None,
        api_key_env: KeyVariable = None,
        api_key_stdin: KeyFromStdin = False,
        same_model: Annotated[
            bool, Option("--same-model", help="Keep reusing stored replies after a new URL or model name.")
        ] = False,
        model_changed: Annotated[
            bool, Option("--model-changed", help="Stop reusing stored replies.")
        ] = False,
    ) -> None:
        """Change the settings given. A new URL or model name stops the reuse of stored replies."""
        endpoint = _apply_options(endpoints.find(name), locals())
        key = _read_api_key(api_key_env, api_key_stdin)
        loss = "" if same_model or model_changed else endpoints.loss_on_saving(endpoint)
        endpoints.save(endpoint, api_key=key, same_model=same_model, model_changed=model_changed)
        print(f'Saved "{endpoint}", {"with" if endpoint.has_key else "without"} an API key.')
        if loss:
            print(loss)
        if loss and endpoint.earlier_epoch:
            print("If it is the same model, edit it again with --same-model.")

    @command("list")
    def list_endpoints(self) -> None:
        """List the endpoints."""
        rows = Endpoint.objects.order_by("name").values_list("name", "model", "base_url", "concurrency")
        print_table(["Name", "Model", "Base URL", "Concurrency"], rows)

    @command()
    def test(self, name: Name) -> None:
        """Test an endpoint with one small paid call."""
        probe = endpoints.probe(endpoints.find(name))
        if not probe.ok:
            raise InvalidInput(
                probe.message
                + (f" It offers these models: {', '.join(probe.models)}." if probe.models else "")
            )
        print(probe.message)


def _apply_options(endpoint: Endpoint, options: dict[str, Any]) -> Endpoint:
    """Sets each field of the endpoint for which an option of the same name was given."""
    given = {
        field.name: options[field.name]
        for field in Endpoint._meta.fields
        if options.get(field.name) is not None
    }
    if "extra_body" in given:
        try:
            given["extra_body"] = json.loads(given["extra_body"])
        except ValueError as error:
            raise InvalidInput(f"--extra-body is not JSON: {error}.") from None
    for name, value in given.items():
        setattr(endpoint, name, value)
    endpoint.max_tokens = endpoint.max_tokens or None
    return endpoint


def _read_api_key(variable: str | None, from_stdin: bool) -> str | None:
    if variable and not os.environ.get(variable):
        raise InvalidInput(
            "--api-key-env takes the name of an environment variable, and that one is not set."
        )
    if variable:
        return os.environ[variable]
    return sys.stdin.readline() if from_stdin else None
