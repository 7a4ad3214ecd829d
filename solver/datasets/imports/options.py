"""What a user can say about files, and the limits on them."""

from dataclasses import dataclass, field

from solver.errors import InvalidInput

MAX_BYTES = 1_000_000_000
MAX_ROWS = 1_000_000
MAX_FILES = 100
MAX_COLUMNS = 1_000

ROLES = ("problem", "context", "answer", "solution", "subject", "level", "id", "split")
NO_COLUMN = "-"
DECIMAL_MARKS = ("point", "comma")


@dataclass(frozen=True)
class Options:
    """Whatever is left empty is guessed."""

    columns: dict[str, str] = field(default_factory=dict)
    """For a role, the name of its column, or NO_COLUMN."""
    levels: str = ""
    """Take only these levels, such as "4-5"."""
    sheet: str = ""
    """A sheet of a workbook, or a key of a JSON object that holds several lists."""
    encoding: str = ""
    decimal: str = ""
    no_header: bool = False


def check_size(size: int, state: str = "") -> None:
    if size > MAX_BYTES:
        raise InvalidInput(
            f"The data is larger than the limit of {MAX_BYTES // 1_000_000:,} MB{state}. Import it in parts."
        )


def check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InvalidInput(f"There are more rows than the limit of {MAX_ROWS:,}. Import them in parts.")


def check_file_count(files: int) -> None:
    if not 0 < files <= MAX_FILES:
        raise InvalidInput(f"An import takes from 1 to {MAX_FILES} files.")
