"""Against a local stand-in that answers the two requests which the Hub's client makes."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.core.management import call_command
from django.urls import reverse

from solver.datasets.browsing import split_sizes
from solver.datasets.imports import options
from solver.datasets.imports.hub import HubDataset, fetch
from solver.datasets.store import find
from solver.errors import InvalidInput

COMMIT = "a" * 40


def rows(start):
    records = [{"problem": f"Case {start + n}?", "answer": n, "level": f"Level {n}"} for n in range(1, 6)]
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def config(name):
    return {
        "config_name": name,
        "data_files": [{"split": s, "path": f"{name}/{s}-*"} for s in ("train", "test")],
    }


PATHS = [f"{name}/{split}-0.jsonl" for name in ("algebra", "geometry") for split in ("train", "test")]
REPOSITORIES = {
    "EleutherAI/hendrycks_math": (
        {"configs": [config("algebra"), config("geometry")]},
        {path: rows(10 * number) for number, path in enumerate(PATHS)},
    ),
    "some/plain": ({}, {"README.md": b"", "data/train.jsonl": rows(0), "data/dev.jsonl": rows(10)}),
    "some/script": ({}, {"build.py": b"", "dataset_infos.json": b"{}"}),
}


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        name, _, file = path.partition("/datasets/")[2].partition(f"/resolve/{COMMIT}/")
        card, files = REPOSITORIES.get(name, (None, {}))
        siblings = [{"rfilename": each, "size": len(data)} for each, data in files.items()]
        info = {"id": name, "sha": COMMIT, "cardData": card, "siblings": siblings}
        body = files[file] if file else json.dumps(info).encode()
        self.send_response(200 if files else 404)
        if not files:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module", autouse=True)
def stand_in(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        yield
        server.shutdown()


def test_a_dataset_keeps_the_hubs_splits(db):
    call_command("dataset", "import", "hf:some/plain", "--name", "plain")
    assert split_sizes(find("plain")) == {"train": 5, "validation": 5, "test": 0}


def test_a_preset_takes_its_split_and_levels_from_every_configuration(db):
    call_command("dataset", "import", "preset:math-hard", "--name", "hard")
    stored = find("hard").problems.order_by("pk").values_list("text", "split")
    assert list(stored) == [(f"Case {n}?", "test") for n in (14, 15, 34, 35)]


def test_the_page_previews_a_preset_and_keeps_a_refused_name(client_for):
    client, page = client_for("reviewer"), reverse("dataset_import")
    preview = client.post(page, {"source": "preset", "preset": "math-hard"}, follow=True).text
    assert "Case 14?" in preview
    assert "Case 13?" not in preview
    refusal = client.post(page, {"source": "hub", "name": "no/such"}).text
    assert "has no dataset no/such" in refusal
    assert 'value="no/such"' in refusal


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        (HubDataset("EleutherAI/hendrycks_math"), "configurations.*algebra, geometry"),
        (HubDataset("some/plain", split="test"), "only train, dev"),
        (HubDataset("some/script"), "no data files"),
        (HubDataset("two words"), "is named like"),
        (HubDataset("some/plain"), "larger than the limit"),
    ],
)
def test_refusals_come_before_any_download(tmp_path, monkeypatch, wanted, cause):
    monkeypatch.setattr(options, "MAX_BYTES", 100)
    with pytest.raises(InvalidInput, match=cause):
        fetch(wanted, tmp_path)
    assert not list(tmp_path.iterdir())
