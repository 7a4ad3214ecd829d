"""The product's settings, in a throwaway data folder."""

import atexit
import os
import shutil
import tempfile

home = tempfile.mkdtemp(prefix="kace-test-")
atexit.register(shutil.rmtree, home, ignore_errors=True)
os.environ.update(KACE_HOME=home, KACE_SECRET_KEY="only-for-tests-" * 4)
for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "KACE_BROKER_URL", "DATABASE_URL"):
    os.environ.pop(name, None)
if "TEST_DATABASE_URL" in os.environ:
    os.environ["DATABASE_URL"] = os.environ["TEST_DATABASE_URL"]

from kace_web.settings import *  # noqa: E402, F403
from kace_web.settings import DATABASES  # noqa: E402

# A real file, so that SQLite locks as it does in use and other processes can open it.
sqlite = DATABASES["default"]["ENGINE"].endswith("sqlite3")
DATABASES["default"]["TEST"] = {"NAME": f"{home}/test.sqlite3" if sqlite else f"kace_test_{os.getpid()}"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
