"""Import options, and the limits on the size of an import."""

from dataclasses import dataclass, field

from solver.engine.answers.kinds import KIND_NAMES
from solver.errors import InvalidInput

MAX_BYTES = 1_000_000_000
MAX_ROWS = 1_000_000
MAX_ROW_LENGTH = 4_000_000
MAX_WHOLE_JSON = 200_000_000
MAX_FILES = 100
MAX_COLUMNS = 1_000

ROLES = (
    *("problem", "context", "table", "options", "picture", "answer", "aliases", "unit"),
    *("solution", "subject", "level", "id", "split"),
)
NO_COLUMN = "-"
DECIMAL_MARKS = ("point", "comma")
ANSWER_FORMS = ("letter", "text", "index-from-0", "index-from-1")
JUDGE = "judge"
GRADERS = (*KIND_NAMES, JUDGE)


@dataclass(frozen=True)
class Options:
    """How to parse a file. Options left empty are detected from its content."""

    columns: dict[str, str] = field(default_factory=dict)
    """Maps a role to its column name, or to NO_COLUMN. Some roles take several, separated by commas."""
    levels: str = ""
    """Import only these levels, such as "4-5"."""
    sheet: str = ""
    """A sheet of a workbook, or a key of a JSON object that holds several lists."""
    encoding: str = ""
    decimal: str = ""
    no_header: bool = False
    grader: str = ""
    """One of GRADERS."""
    tolerance: float | None = None
    decimals: int | None = None
    judge: str = ""
    """The name of an endpoint."""
    answer_form: str = ""
    """One of ANSWER_FORMS: how a multiple-choice answer names its option."""


def check_size(size: int, qualifier: str = "") -> None:
    if size > MAX_BYTES:
        raise InvalidInput(
            f"The data is larger than the limit of {MAX_BYTES // 1_000_000:,} MB{qualifier}. "
            "Import it in parts."
        )


def check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InvalidInput(f"There are more rows than the limit of {MAX_ROWS:,}. Import them in parts.")


def check_file_count(files: int) -> None:
    if not 0 < files <= MAX_FILES:
        raise InvalidInput(f"An import takes from 1 to {MAX_FILES} files.")
