import json


def test_import_split_and_export(kace, saved):
    file = saved("Task text,Key,Year\nOne?,1,2023\nTwo?,,2023\nThrée?,3,2024\n", "set.csv")
    refused = kace("dataset", "import", file, "--name", "set")
    assert refused.returncode == 1
    assert "Error: set.csv: No column looks like the problem" in refused.stderr

    flags = ["--problem-column", "task text", "--answer-column", "Key"]
    (preview,) = json.loads(kace("dataset", "import", file, *flags, "--preview", "--json").stdout)
    assert (preview["usable"], preview["unusable"], preview["unused_columns"]) == (2, 1, ["Year"])
    report = kace("dataset", "import", file, "--name", "set", *flags).stdout
    assert "Skipped set.csv, row 3: the answer is empty" in report
    assert "Added 2 problems to set." in report

    sizes = kace("dataset", "split", "set", "--by", "year", "--test", "2024", "--json").stdout
    assert json.loads(sizes) == {"train": 1, "validation": 0, "test": 1}

    rows = map(json.loads, kace("dataset", "export", "set").stdout.splitlines())
    assert [(row["problem"], row["answer"], row["split"]) for row in rows] == [
        ("One?", "1", "train"),
        ("Thrée?", "3", "test"),
    ]
