"""Downloads a dataset's files from the Hugging Face Hub. Honours HF_TOKEN and HF_ENDPOINT."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

from solver.datasets.imports.column_names import split_named
from solver.datasets.imports.options import MAX_FILES, check_size
from solver.datasets.imports.parsing import InputFile
from solver.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from huggingface_hub import DatasetInfo

_PREFIX = re.compile(r"hf:(//datasets/)?|https://huggingface\.co/datasets/")
_NAME = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)
# In order of preference, for repositories that hold the same rows in several formats.
_SUFFIXES = (".parquet", ".arrow", ".jsonl", ".json", ".csv", ".tsv", ".xlsx")
_METADATA = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json", "config.json")
_DEFAULT = "default"


@dataclass(frozen=True)
class HubDataset:
    name: str
    config: str = ""
    """One configuration, or a pattern such as "*"."""
    split: str = ""
    """If set, only this split is downloaded. It is the Hub's name for the split."""


class _File(NamedTuple):
    path: str
    config: str
    split: str


def is_hub_address(address: str) -> bool:
    return bool(_PREFIX.match(address))


def fetch(wanted: HubDataset, folder: Path, split: str | None = None) -> list[InputFile]:
    """Downloads into the folder. Without `split`, the Hub's test and validation files keep their split."""
    from huggingface_hub import HfApi, errors
    from huggingface_hub.utils import disable_progress_bars

    name = _PREFIX.sub("", wanted.name.strip(), count=1).strip("/")
    if not _NAME.fullmatch(name):
        raise InvalidInput("That is not a valid name. A dataset on the Hub is named like openai/gsm8k.")
    api = HfApi(endpoint=os.environ.get("HF_ENDPOINT"))
    disable_progress_bars()
    try:
        info = api.dataset_info(name, files_metadata=True, timeout=30)
        sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
        files = _select_files(
            _files_from_metadata(info, list(sizes)) or _files_from_paths(list(sizes)), wanted
        )
        check_size(sum(sizes[file.path] for file in files))
        paths = [
            api.hf_hub_download(name, file.path, repo_type="dataset", revision=info.sha, local_dir=folder)
            for file in files
        ]
    except InvalidInput:
        raise
    except errors.GatedRepoError as error:
        raise InvalidInput(f"{name} is gated. Accept its terms on the Hub, and set HF_TOKEN.") from error
    except errors.RepositoryNotFoundError as error:
        raise NotFound(f"The Hub has no dataset {name}. For a private one, set HF_TOKEN.") from error
    except Exception as error:  # The library passes on the errors of whichever HTTP client it uses.
        raise InvalidInput(f"{name} could not be fetched from the Hub: {error}") from error
    return [
        InputFile(Path(path), f"{name}/{file.path}", split or split_named(file.split))
        for file, path in zip(files, paths, strict=True)
    ]


def _files_from_metadata(info: "DatasetInfo", paths: list[str]) -> list[_File]:
    """The files of each configuration and split, as listed in the metadata of the dataset's README."""
    files = []
    for config in (info.card_data and info.card_data.get("configs")) or ():
        folder = config.get("data_dir", "")
        for entry in _as_list(config.get("data_files") or "*"):
            named = isinstance(entry, dict)
            patterns = [
                str(PurePosixPath(folder, each)) for each in _as_list(entry["path"] if named else entry)
            ]
            for path in filter(_suffix, paths):
                if any(fnmatch(path, pattern.replace("**/", "*")) for pattern in patterns):
                    split = entry["split"] if named else _split_in(path)
                    files.append(_File(path, config.get("config_name", _DEFAULT), split))
    return files


def _files_from_paths(paths: list[str]) -> list[_File]:
    suffix = min(filter(None, map(_suffix, paths)), key=_SUFFIXES.index, default=None)
    files = []
    for path in paths:
        if suffix and _suffix(path) == suffix:
            folders = [part for part in path.split("/")[:-1] if part != "data" and not split_named(part)]
            files.append(_File(path, "/".join(folders) or _DEFAULT, _split_in(path)))
    return files


def _select_files(files: list[_File], wanted: HubDataset) -> list[_File]:
    if not files:
        raise InvalidInput("The dataset has no data files. Script-built datasets cannot be imported.")
    configs = list(dict.fromkeys(file.config for file in files))
    config = wanted.config or (configs[0] if len(configs) == 1 else _DEFAULT)
    files = [file for file in files if fnmatch(file.config, config)]
    if not files:
        raise InvalidInput(f"Name one of the dataset's configurations, or * for all: {', '.join(configs)}.")
    splits = list(dict.fromkeys(file.split for file in files))
    files = list({file.path: file for file in files if wanted.split in ("", file.split)}.values())
    if not files:
        raise InvalidInput(f"The dataset has no split “{wanted.split}”, only {', '.join(splits)}.")
    if len(files) > MAX_FILES:
        raise InvalidInput(f"The dataset has more than {MAX_FILES} files. Name one configuration or split.")
    return files


def _suffix(path: str) -> str | None:
    name = PurePosixPath(path.lower().removesuffix(".gz"))
    hidden = any(part.startswith(".") for part in name.parts)
    return name.suffix if name.suffix in _SUFFIXES and name.name not in _METADATA and not hidden else None


def _split_in(path: str) -> str:
    return next((word for word in re.findall("[a-z]+", path.lower()) if split_named(word)), "train")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
