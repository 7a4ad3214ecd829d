from django.contrib.auth.models import AbstractUser
from django.db import models


class Role(models.TextChoices):
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    ADMIN = "admin"


class User(AbstractUser):
    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER)

    @property
    def state(self) -> str:
        if not self.is_active:
            return "deactivated"
        return "active" if self.has_usable_password() or self.last_login else "invited"

    def has_role(self, needed: str) -> bool:
        return Role.values.index(self.role) >= Role.values.index(needed)


class Token(models.Model):
    """An API token. Only its hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    hash = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(auto_now_add=True)
    revoked = models.DateTimeField(null=True, blank=True)


class Link(models.Model):
    """A one-time link. Only the hash of its secret is kept."""

    class Purpose(models.TextChoices):
        SETUP = "setup"
        PASSWORD = "password"
        LOGIN = "login"

    purpose = models.CharField(max_length=10, choices=Purpose)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="links")
    hash = models.CharField(max_length=64, unique=True)
    expires = models.DateTimeField()


class LoginAttempt(models.Model):
    """A recent failed login, for rate limiting. The keys are hashes of the user name and the client."""

    name_key = models.CharField(max_length=64, db_index=True)
    source_key = models.CharField(max_length=64)
    created = models.DateTimeField(auto_now_add=True, db_index=True)
