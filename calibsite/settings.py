"""Django's settings. Users change them through the environment: see docs/guides/deploy.md."""

from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from django.utils.functional import SimpleLazyObject

from calibsite import data_folder, environment
from monitor.core import limits

DATA_DIR = environment.data_dir()
BASE_URL = environment.base_url()
BROKER_URL = environment.broker_url()
ALLOW_PRIVATE_TARGETS = environment.flag("ALLOW_PRIVATE_TARGETS")
PROXY_SECRET = environment.proxy_secret()
PROXY_USER_HEADER = environment.proxy_user_header()
OIDC_ISSUER = environment.oidc_issuer()
OIDC_CLIENT_ID, OIDC_CLIENT_SECRET = (
    environment.text("OIDC_CLIENT_ID"),
    environment.text("OIDC_CLIENT_SECRET"),
)
OIDC_GROUPS_CLAIM = environment.text("OIDC_GROUPS_CLAIM", "groups")
OIDC_SCOPES = f"openid email profile {environment.text('OIDC_EXTRA_SCOPES')}".strip()
PASSWORD_SIGN_IN = environment.password_sign_in()
REQUESTS_PER_MINUTE = environment.count("REQUESTS_PER_MINUTE", limits.REQUESTS_PER_MINUTE)
WORKER_SILENCE_SECONDS = environment.count("WORKER_SILENCE_SECONDS", 60)

DEBUG = False
SECRET_KEY = environment.text("SECRET_KEY") or SimpleLazyObject(lambda: data_folder.read_secret_key(DATA_DIR))
DATABASES = {"default": environment.database(DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "axes",
    "calibsite",  # for its `migrate` command
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "monitor",
]
MIDDLEWARE = [
    "monitor.api.probes.allow_ip_hosts",
    "calibsite.slow_lane.run_slow_reads_apart",
    "django.middleware.security.SecurityMiddleware",
    "monitor.pages.security.content_security_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.middleware.common.CommonMiddleware",
    "monitor.pages.projects.enter_project",
    "calibsite.key_requests.skip_browser_middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "calibsite.error_handlers.explain_wrong_method",
    "calibsite.error_handlers.RetryWhenBusy",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "monitor.pages.team.proxy.trust_user_header",
    "monitor.pages.team.signin.RequireSignIn",
    "monitor.pages.projects.RequireRole",
    "django.contrib.messages.middleware.MessageMiddleware",
    "axes.middleware.AxesMiddleware",
]
SLOW_READS_IN_CHILD = False  # `serve` turns it on
ROOT_URLCONF = "calibsite.urls"
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.BODY_BYTES

# The wheel ships the templates inside this package; a checkout has them beside it.
_package = Path(__file__).resolve().parent
_templates = _package / "templates" if (_package / "templates").is_dir() else _package.parent / "templates"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_templates],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "libraries": {"ui": "monitor.pages.templatetags"},
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # so that no install needs `collectstatic`

AUTH_USER_MODEL = "monitor.User"
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "overview"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
_validators = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_validators}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": f"{_validators}.CommonPasswordValidator"},
    {"NAME": f"{_validators}.UserAttributeSimilarityValidator"},
]
# Cookies ignore ports, so Django's usual names would clash with any other project on localhost.
SESSION_COOKIE_NAME = "calibsite_session"
CSRF_COOKIE_NAME = "calibsite_csrf"

AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_FORM_FIELD = "username"
AXES_USERNAME_CALLABLE = "monitor.pages.team.throttle.lockout_name"
AXES_CLIENT_IP_CALLABLE = "monitor.pages.team.throttle.lockout_address"
AXES_LOCKOUT_CALLABLE = "monitor.pages.team.throttle.lockout_response"
# Axes stores each failed form, except `password` and these fields.
AXES_SENSITIVE_PARAMETERS = ["username", "new_password", "new_password_again"]
AXES_DISABLE_ACCESS_LOG = True
AXES_VERBOSE = False

# Load balancers and scrapers call these directly: by IP address, and over plain HTTP.
PROBE_PATHS = r"^(healthz|readyz|metrics)/?$"
SECURE_REDIRECT_EXEMPT = [PROBE_PATHS]

_base = urlsplit(BASE_URL)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS += environment.text("ALLOWED_HOSTS").replace(",", " ").split()
if _base.hostname:
    ALLOWED_HOSTS.append(f"[{_base.hostname}]" if ":" in _base.hostname else _base.hostname)
    CSRF_TRUSTED_ORIGINS = [BASE_URL]
if _base.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
# Off unless asked for, since both affect other sites on the domain and are slow to undo.
SECURE_HSTS_INCLUDE_SUBDOMAINS = environment.flag("HSTS_INCLUDE_SUBDOMAINS")
SECURE_HSTS_PRELOAD = environment.flag("HSTS_PRELOAD")
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]  # the warnings that those two are off

_email = environment.email()
EMAIL_HOST, EMAIL_PORT = _email.get("EMAIL_HOST", ""), _email["EMAIL_PORT"]
EMAIL_HOST_USER = _email.get("EMAIL_HOST_USER", "")
EMAIL_HOST_PASSWORD = _email.get("EMAIL_HOST_PASSWORD", "")
EMAIL_USE_TLS, EMAIL_USE_SSL = "EMAIL_USE_TLS" in _email, "EMAIL_USE_SSL" in _email
EMAIL_CONFIGURED = bool(EMAIL_HOST)
EMAIL_BACKEND = "monitor.core.smtp.EmailBackend"
EMAIL_TIMEOUT = 15
DEFAULT_FROM_EMAIL = environment.text("EMAIL_FROM", f"Calibsite <calibsite@{_base.hostname or 'localhost'}>")

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "monitor.api.auth.KeyAuthentication",
        "monitor.api.auth.PersonAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["monitor.api.auth.HasScope"],
    "DEFAULT_THROTTLE_CLASSES": ["monitor.api.auth.KeyRateThrottle"],
    "DEFAULT_PARSER_CLASSES": [],  # bodies go through monitor.api.body, which enforces the limits
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "monitor.api.errors.handle",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Calibsite",
    "DESCRIPTION": "Record claims and outcomes, and ask whether an agent's confidence can be trusted.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None, "deepLinking": True},
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["monitor.api.auth.IsSignedInOrHasKey"],
    "PREPROCESSING_HOOKS": ["monitor.api.openapi.strip_trailing_slashes"],
    "POSTPROCESSING_HOOKS": ["monitor.api.openapi.add_components"],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # Neither is worth a warning: the client sees its own 4xx, and a busy server queues requests.
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
