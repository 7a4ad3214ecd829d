import json
import sys
from typing import Annotated

import typer
from django_typer.management import command

from kace_web.accounts import links, tokens
from kace_web.accounts.users import create_user, find_user, reset_password
from kace_web.management.base import KaceCommand
from kace_web.models import User
from kace_web.server.supervisor import last_url

Name = Annotated[str, typer.Argument(help="The user's name.")]
FromStdin = Annotated[bool, typer.Option("--password-stdin", help="Read the password from standard input.")]


class Command(KaceCommand):
    help = "Add users, set passwords and make API tokens."

    @command()
    def add(
        self,
        name: Name,
        role: Annotated[str, typer.Option(help="viewer, reviewer or admin.")],
        password_stdin: FromStdin = False,
    ) -> None:
        """Add a user. With no password, print an invitation link."""
        password = _read_password(password_stdin)
        user = create_user(name, role, password)
        print(f"Added {user.username} as {user.role}.")
        if password is None:
            _print_link(user)

    @command()
    def password(self, name: Name, password_stdin: FromStdin = False) -> None:
        """Reset a user's password and revoke their API tokens. With no password, print a link to set one."""
        user = find_user(name)
        password = _read_password(password_stdin)
        live = user.tokens.filter(revoked=None)
        before = live.count()
        if password is None:
            _print_link(user)
        else:
            reset_password(user, password)
            print(f"Changed the password of {user.username}.")
        if live.count() < before:
            print("Their API tokens are revoked. `kace user token` makes a new one.", file=sys.stderr)

    @command()
    def token(
        self, name: Name, label: Annotated[str, typer.Option(help="What the token is for.")] = "Command line"
    ) -> None:
        """Print a new API token, to be sent as "Authorization: Bearer TOKEN"."""
        print(tokens.create_token(find_user(name), label))

    @command(name="list")
    def list_users(
        self, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
    ) -> None:
        """List the users with their roles."""
        users = User.objects.order_by("username")
        if as_json:
            print(
                json.dumps(
                    [{"name": user.username, "role": user.role, "state": user.state} for user in users]
                )
            )
            return
        width = max((len(user.username) for user in users), default=0)
        for user in users:
            print(f"{user.username:{width}}  {user.role:8}  {user.state}")


def _read_password(from_stdin: bool) -> str | None:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin.isatty():
        return None
    question = "Password (leave empty for a link)"
    return typer.prompt(question, "", hide_input=True, confirmation_prompt=True, show_default=False) or None


def _print_link(user: User) -> None:
    link = last_url() + links.password_path(user)
    print(f"This link sets the password once, within {links.LINK_DAYS} days:\n{link}")
