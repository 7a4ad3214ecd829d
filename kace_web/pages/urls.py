from importlib import import_module

_SUBJECTS = (
    "accounts",
    "blocks",
    "card_editor",
    "cards",
    "comparisons",
    "dashboard",
    "dataset_import",
    "datasets",
    "endpoints",
    "exports",
    "health",
    "imports",
    "job_progress",
    "jobs",
    "launching",
    "playground",
    "problems",
    "review",
    "review_list",
    "rounds",
    "runs",
    "traces",
    "trees",
    "trials",
    "users",
    "versions",
)

urlpatterns = [
    pattern for name in _SUBJECTS for pattern in import_module(f"kace_web.pages.{name}").urlpatterns
]
