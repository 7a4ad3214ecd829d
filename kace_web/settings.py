"""All settings, fed by environment variables (see docs/deployment.md). Importing this creates no file."""

from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ

from kace_web.server.home import data_home, secret_key_file

django_stubs_ext.monkeypatch()
env = environ.Env()

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates and static files inside the package; a checkout keeps them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

KACE_HOME = data_home()
KACE_DEMO = env.bool("KACE_DEMO", default=False)
KACE_BROKER_URL = env.str("KACE_BROKER_URL", default="")
KACE_PUBLIC_URL = env.str("KACE_PUBLIC_URL", default="").rstrip("/")
KACE_WEB_THREADS = env.int("KACE_WEB_THREADS", default=16)
KACE_QUEUE_SIZE = env.int("KACE_QUEUE_SIZE", default=1000)
KACE_LEASE_SECONDS = env.float("KACE_LEASE_SECONDS", default=15)
KACE_LOG_LEVEL = env.str("KACE_LOG_LEVEL", default="WARNING")
KACE_OUTAGE_SECONDS = env.float("KACE_OUTAGE_SECONDS", default=60)

KACE_CELERY_APP = "kace_web.celery.app"

DEBUG = env.bool("KACE_DEBUG", default=False)
SECRET_KEY = env.str("KACE_SECRET_KEY", default="") or (
    secret_key_file().read_text().strip() if secret_key_file().exists() else ""
)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *env.list("KACE_ALLOWED_HOSTS", default=[])]
if KACE_PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(KACE_PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [KACE_PUBLIC_URL]
if KACE_PUBLIC_URL.startswith("https://"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = [r"^healthz$"]
    SECURE_HSTS_SECONDS = 30 * 24 * 3600
    # Subdomains and the browsers' preload list are for the domain's owner to decide.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
# Cookies ignore ports, so the demo needs its own names to run beside a real workspace.
SESSION_COOKIE_NAME = "kace_demo_session" if KACE_DEMO else "kace_session"
CSRF_COOKIE_NAME = "kace_demo_csrf" if KACE_DEMO else "kace_csrf"

INSTALLED_APPS = [
    "kace_web",
    "learner",
    "cards",
    "solver",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "kace_web.server.assets.StaticFilesMiddleware",
    "kace_web.server.middleware.PageHeadersMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "kace_web.accounts.roles.RoleMiddleware",
    "kace_web.rendering.errors.InvalidInputMiddleware",
]
ROOT_URLCONF = "kace_web.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "kace_web.accounts.roles.abilities",
            ],
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "kace_web.templatetags.formats",
                "kace_web.templatetags.layout",
            ],
        },
    }
]
FORM_RENDERER = "kace_web.rendering.forms.Renderer"
CSRF_FAILURE_VIEW = "kace_web.rendering.errors.csrf_failure"
# A bulk action sends a field for each row that is ticked.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 25_000

if env.str("DATABASE_URL", default=""):
    database = env.db("DATABASE_URL")
else:
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": KACE_HOME / "kace.sqlite3"}
if database["ENGINE"].endswith("sqlite3"):
    # WAL alone still fails a read-then-write transaction; IMMEDIATE makes it wait its turn.
    database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": (
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA cache_size=-16000; "
            # Without secure_delete, the erased text of requests would stay in the file.
            "PRAGMA journal_size_limit=8388608; PRAGMA secure_delete=ON"
        ),
    }
DATABASES = {"default": {**database, "CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "kace_web.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "/"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "kace_web.api.framework.access.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["kace_web.api.framework.access.HasRole"],
    "DEFAULT_PARSER_CLASSES": ["kace_web.api.framework.parsing.ShallowJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "kace_web.api.framework.parsing.IgnoreAccept",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "kace_web.api.framework.errors.handle",
    "NON_FIELD_ERRORS_KEY": "detail",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "KACE API",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "DESCRIPTION": (
        "Everything that the pages do, for scripts. Send `Authorization: Bearer TOKEN`, with a token from "
        'your account page. Every error is `{"detail": "…"}`.'
    ),
    "COMPONENT_SPLIT_REQUEST": True,
    "COMPONENT_SPLIT_PATCH": False,  # A change to a card must name its revision.
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "SORT_OPERATIONS": False,
    "POSTPROCESSING_HOOKS": ["kace_web.api.framework.schema.describe_requests"],
}

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
STORAGES = {
    "default": {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "staticfiles": {"BACKEND": "kace_web.server.assets.ContentHashStorage"},
}

USE_I18N = False
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": KACE_LOG_LEVEL},
    "loggers": {"django.request": {"level": "ERROR"}},
}
