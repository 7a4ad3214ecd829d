from kace_web.pages import archiving, dashboard, endpoints, health, playground, storage
from kace_web.pages.accounts import login, users
from kace_web.pages.cards import browsing as cards
from kace_web.pages.cards import editor
from kace_web.pages.datasets import browsing as datasets
from kace_web.pages.datasets import grading, problems
from kace_web.pages.datasets import imports as dataset_imports
from kace_web.pages.jobs import browsing as jobs
from kace_web.pages.jobs import comparisons, progress, rounds, runs, traces
from kace_web.pages.launch import effects as measuring
from kace_web.pages.launch import trials
from kace_web.pages.launch import views as launch
from kace_web.pages.review import bulk, method, queue, undo
from kace_web.pages.traffic import inbox, keys, overview
from kace_web.pages.trees import blocks, effects, exports, imports, labels, settings, versions

_MODULES = (
    *(dashboard, endpoints, health, playground, login, users),
    *(blocks, effects, exports, imports, settings, versions, editor, cards, queue, bulk, method, undo),
    *(archiving, storage),
    *(dataset_imports, datasets, grading, problems),
    *(launch, trials, measuring, jobs, progress, comparisons, rounds, runs, traces),
    *(labels, overview, keys, inbox),
)

urlpatterns = [pattern for module in _MODULES for pattern in module.urlpatterns]
