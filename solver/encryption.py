"""Encrypts stored secrets with the installation's secret key."""

import base64
import hashlib

from cryptography.fernet import Fernet
from django.conf import settings


def cipher() -> Fernet:
    key = hashlib.sha256(f"api-keys:{settings.SECRET_KEY}".encode()).digest()
    return Fernet(base64.urlsafe_b64encode(key))
