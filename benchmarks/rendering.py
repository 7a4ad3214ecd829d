"""Counts the problems and solutions whose mathematics fails to render, with the pages' own code in Chromium.

Usage: python -m benchmarks.rendering FILE... [--show-failures]
"""

import argparse
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from kace_web.rendering.markup import to_html
from solver.datasets.imports.options import Options
from solver.datasets.readers.formats import open_table

STATIC = Path(__file__).parent.parent / "static"
TEXT_FIELDS = {"problem", "question", "body", "context", "input", "prompt", "content", "solution"}
# A text fails if KaTeX refuses a formula, or if LaTeX is left over in its prose.
CHECK = r"""(pages) => Promise.all(pages.map(async (html) => {
    const text = Object.assign(document.createElement("div"), {innerHTML: html});
    const formulas = [...text.querySelectorAll(".math")];
    await kace.renderMath(formulas);
    const refused = [...text.querySelectorAll(".math-failed")].map((formula) => formula.title);
    text.querySelectorAll(".math, code").forEach((element) => element.remove());
    const leftOver = text.textContent.match(/.{0,40}\\[A-Za-z]{2,}.{0,40}/s);
    return {formulas: formulas.length, refused, leftOver: leftOver?.[0]};
}))"""


def texts_in(value: Any, wanted: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from texts_in(inner, name.lower() in TEXT_FIELDS)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from texts_in(inner, wanted)
    elif wanted and isinstance(value, str) and value.strip():
        yield value


def report(name: str, results: list[dict[str, Any]]) -> None:
    formulas = sum(result["formulas"] for result in results)
    refused = sum(len(result["refused"]) for result in results)
    with_refused = sum(bool(result["refused"]) for result in results)
    failed = sum(bool(result["refused"] or result["leftOver"]) for result in results)
    print(
        f"{name:28} {formulas:7,} formulas, {refused:3} refused | {len(results):6,} texts, "
        f"{with_refused:3} with a refusal, {failed:3} with that or raw LaTeX "
        f"({failed / (len(results) or 1):.2%})"
    )


def time_a_long_reply(texts: list[str]) -> None:
    reply = "\n\n".join(sorted(texts, key=len, reverse=True))[:100_000]
    for label in ("first", "cached"):
        start = time.perf_counter()
        to_html(reply)
        print(f"Markup of {len(reply):,} characters, {label}: {(time.perf_counter() - start) * 1000:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--show-failures", action="store_true")
    arguments = parser.parse_args()
    all_texts, all_results = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content("<!doctype html>")
        for script in ("vendor/katex/katex.min.js", "kace/base.js", "kace/math.js"):
            page.add_script_tag(path=STATIC / script)
        for file in arguments.files:
            with file.open("rb") as opened, open_table(opened, file.name, Options()) as table:
                texts = list(dict.fromkeys(texts_in(list(table.rows))))
            results = []
            for start in range(0, len(texts), 50):
                results += page.evaluate(CHECK, [to_html(text) for text in texts[start : start + 50]])
            report(file.name, results)
            for result in results if arguments.show_failures else []:
                if result["refused"] or result["leftOver"]:
                    print("   ", result["refused"] or repr(result["leftOver"]))
            all_texts += texts
            all_results += results
    report("All", all_results)
    time_a_long_reply(all_texts)


if __name__ == "__main__":
    main()
