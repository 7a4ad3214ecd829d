"""The keys with which programs ask trees at /v1."""

from django.db.models import QuerySet
from rest_framework import serializers as s
from rest_framework.request import Request

from cards.models import Tree
from kace_web.accounts import keys
from kace_web.api.framework.access import name_of
from kace_web.api.framework.routing import Routes
from kace_web.api.framework.serializers import Data, Input, Reference, Row, find, whole
from kace_web.models import Key
from solver.engine.text import MAX_NAME
from solver.errors import InvalidInput
from solver.jobs.caps import MAX_CAP, Caps

routes = Routes("Keys")


class KeySerializer(Row):
    trees: s.Field = s.PrimaryKeyRelatedField(many=True, read_only=True)
    calls_used = s.IntegerField(source="used.calls", help_text="This month if `monthly`, or else in all.")
    cost_used = s.FloatField(source="used.cost")

    class Meta:
        model = Key
        fields = [
            *("id", "name", "ending", "every_tree", "trees", "max_calls", "max_cost", "monthly"),
            *("calls_used", "cost_used", "last_used", "created_by", "created", "revoked"),
        ]

    @classmethod
    def rows(cls) -> QuerySet[Key]:
        return keys.listed()


class KeyLimits(Input):
    trees = s.ListField(
        child=Reference(Tree), required=False, max_length=1000, help_text="Empty: every tree."
    )
    max_calls = whole(0, MAX_CAP, required=False, allow_null=True, help_text="Model calls. Null: no cap.")
    max_cost = s.FloatField(min_value=0, max_value=MAX_CAP, required=False, allow_null=True)
    monthly = s.BooleanField(required=False, help_text="The caps are for each calendar month, in UTC.")


class NewKey(KeyLimits):
    name = s.CharField(max_length=MAX_NAME)


class IssuedKey(s.Serializer):
    id = s.IntegerField()
    key = s.CharField(help_text="Shown only once, since only its hash is stored.")


@routes.get("keys/", pages=KeySerializer)
def list_keys(request: Request) -> QuerySet[Key]:
    """List the keys."""
    return Key.objects.order_by("pk")


@routes.post("keys/", body=NewKey, gives=IssuedKey, status=201)
def create_key(request: Request, body: Data) -> Data:
    """Make a key, which can only ask and give feedback at /v1."""
    caps = Caps(body.get("max_calls"), None, body.get("max_cost"))
    key, secret = keys.create(
        body["name"], name_of(request), body.get("trees", ()), caps, body.get("monthly", False)
    )
    return {"id": key.pk, "key": secret}


@routes.get("keys/<int:pk>/", gives=KeySerializer)
def get_key(request: Request, pk: int) -> Key:
    """Read a key's caps, and what it has used."""
    return find(Key, pk)


@routes.patch("keys/<int:pk>/", body=KeyLimits, gives=KeySerializer)
def change_key(request: Request, pk: int, body: Data) -> Key:
    """Change a key's trees or caps."""
    key = find(Key, pk)
    values = {"trees": list(key.trees.all()), **vars(key), **body}
    if not (key.every_tree or values["trees"] or "trees" in body):
        raise InvalidInput("The key's trees are gone. Name its trees too, or send [] for every tree.")
    return keys.change(
        key, values["trees"], Caps(values["max_calls"], None, values["max_cost"]), values["monthly"]
    )


@routes.post("keys/<int:pk>/revoke/", gives=KeySerializer)
def revoke_key(request: Request, pk: int) -> Key:
    """Revoke a key. Its requests stay on record."""
    keys.revoke(key := find(Key, pk))
    return key
