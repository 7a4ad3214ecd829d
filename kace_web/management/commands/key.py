from typing import Annotated

import typer
from django_typer.management import command

from cards import trees
from kace_web.accounts import keys
from kace_web.management import options, printing
from kace_web.management.base import ACTOR, KaceCommand
from kace_web.management.following import say
from kace_web.models import Key
from solver.jobs.caps import Caps
from solver.prices import dollars

Name = Annotated[str, typer.Argument(help="The key's name, such as that of the program.")]


class Command(KaceCommand):
    help = "Add, list and revoke the keys with which programs ask trees at /v1."

    @command()
    def add(
        self,
        name: Name,
        tree: Annotated[
            list[str] | None, typer.Option(help="A tree that it may ask. Repeat for more. Default: all.")
        ] = None,
        max_calls: Annotated[int | None, typer.Option(help="Model calls. A request makes several.")] = None,
        max_cost: Annotated[float | None, typer.Option(help="Dollars, at the endpoints' prices.")] = None,
        monthly: Annotated[bool, typer.Option("--monthly", help="The caps are for each month.")] = False,
    ) -> None:
        """Print a new key, which can only ask and give feedback."""
        chosen = [trees.find(each) for each in tree or ()]
        key, secret = keys.create(name, ACTOR, chosen, Caps(max_calls, None, max_cost), monthly)
        say(f"{key} may ask {_trees(key)}, with {keys.caps_text(key) or 'no cap'}. It is shown only once:")
        print(secret)

    @command(name="list")
    def list_keys(self, as_json: options.Json = False) -> None:
        """List the keys, with what they have used of their caps."""
        listed = keys.listed()
        if as_json:
            return printing.print_json([_as_json(key) for key in listed])
        if not listed:
            return print("There are no keys. Create one with `kace key add NAME`.")
        printing.print_table(
            ("Name", "Ends in", "Trees", "Cap", "Calls used", "Spent", "State"),
            (
                (
                    key,
                    key.ending,
                    _trees(key),
                    keys.caps_text(key),
                    f"{key.used.calls:,}",
                    dollars(key.used.cost),
                    "revoked" if key.revoked else "working",
                )
                for key in listed
            ),
        )

    @command()
    def revoke(self, name: Name) -> None:
        """Stop a key from working. Its requests stay on record."""
        keys.revoke(key := keys.find(name))
        print(f"{key} is revoked.")


def _trees(key: Key) -> str:
    return "every tree" if key.every_tree else ", ".join(tree.name for tree in key.trees.all())


def _as_json(key: Key) -> dict[str, object]:
    return {
        **{name: getattr(key, name) for name in ("name", "ending", "max_calls", "max_cost", "monthly")},
        "trees": None if key.every_tree else [tree.name for tree in key.trees.all()],
        "calls_used": key.used.calls,
        "cost_used": key.used.cost,
        "revoked": bool(key.revoked),
    }
