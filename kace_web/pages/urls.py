import pkgutil
from importlib import import_module

from kace_web import pages

urlpatterns = [
    pattern
    for module in pkgutil.iter_modules(pages.__path__)
    if module.name != "urls"
    for pattern in getattr(import_module(f"kace_web.pages.{module.name}"), "urlpatterns", [])
]
