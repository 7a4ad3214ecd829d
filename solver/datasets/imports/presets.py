"""The paper's three benchmarks on the Hub, and a matching training set for each."""

from dataclasses import dataclass, replace
from pathlib import Path

from solver.datasets.imports.hub import HubDataset, fetch
from solver.datasets.imports.options import Options
from solver.datasets.imports.parsing import InputFile
from solver.errors import NotFound


@dataclass(frozen=True)
class Preset:
    name: str
    description: str
    hub: HubDataset
    split: str
    levels: str = ""

    def fetch(self, folder: Path) -> list[InputFile]:
        return fetch(self.hub, folder, self.split)

    def applied_to(self, options: Options) -> Options:
        return replace(options, levels=options.levels or self.levels)


PRESETS = (
    Preset("aime-2025", "AIME 2025, parts I and II", HubDataset("math-ai/aime25"), "test"),
    Preset("aime-train", "AIME 1983 to 2024", HubDataset("di-zhang-fdu/AIME_1983_2024"), "train"),
    Preset(
        "math-hard",
        "MATH-HARD: the MATH test set at levels 4 and 5",
        HubDataset("EleutherAI/hendrycks_math", "*", "test"),
        "test",
        levels="4-5",
    ),
    Preset(
        "math-hard-train",
        "The MATH training set at levels 4 and 5",
        HubDataset("EleutherAI/hendrycks_math", "*", "train"),
        "train",
        levels="4-5",
    ),
    Preset("olymmath-en", "OlymMATH-EN, easy and hard", HubDataset("RUC-AIBOX/OlymMATH", "en-*"), "test"),
    Preset(
        "olymmath-train",
        "OlympiadBench's English text-only mathematics, since OlymMATH has no training set",
        HubDataset("math-ai/olympiadbench"),
        "train",
    ),
)


def preset_named(name: str) -> Preset:
    for preset in PRESETS:
        if preset.name == name.strip().lower():
            return preset
    raise NotFound(f"There is no such preset. The presets are: {', '.join(each.name for each in PRESETS)}.")
