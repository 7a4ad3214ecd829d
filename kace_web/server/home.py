"""Where an installation keeps its data."""

import os
from pathlib import Path

from platformdirs import user_data_path


def data_home() -> Path:
    return Path(os.environ.get("KACE_HOME") or user_data_path("kace")).expanduser().resolve()


def secret_key_file() -> Path:
    return data_home() / "secret-key"
