import runpy
import sys

import pytest

import calibsite.settings
from monitor.core.errors import BadInput


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Loads the settings with these variables, which are given without their prefix."""

    def load(**variables):
        for name, value in ({"DATA_DIR": str(tmp_path / "data")} | variables).items():
            monkeypatch.setenv(f"CALIBSITE_{name}", value)
        return runpy.run_path(calibsite.settings.__file__)

    return load


@pytest.fixture
def serve_over_https(load, settings, client):
    def serve(**variables):
        for name, value in load(BASE_URL="https://calibsite.test", **variables).items():
            if name.startswith("SECURE_"):
                setattr(settings, name, value)
        return client

    return serve


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://me:hunter2@db/x"),
        ("EMAIL_URL", "smtp://me:hunter2/@mail:25"),
        ("EMAIL_URL", "filemail://me:hunter2@mail"),
        ("BASE_URL", "https://example.com/hunter2"),
        ("BROKER_URL", "rediss://:hunter2@redis/0?ssl_cert_reqs=maybe"),
    ],
)
def test_a_bad_url_is_named_but_not_quoted(load, name, value):
    with pytest.raises(BadInput, match=f"CALIBSITE_{name}") as refused:
        load(**{name: value})
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("smtp+tls://me%40x:p%2Fw+1@mail", ["mail", 587, "me@x", "p/w+1", True, False]),
        ("smtp+ssl://mail", ["mail", 465, "", "", False, True]),
        ("smtp://me:1234@mail:2525", ["mail", 2525, "me", "1234", False, False]),
        (" ", ["", 25, "", "", False, False]),
    ],
)
def test_it_parses_an_email_url(load, url, expected):
    loaded = load(EMAIL_URL=url)
    names = ["HOST", "PORT", "HOST_USER", "HOST_PASSWORD", "USE_TLS", "USE_SSL"]
    assert [loaded[f"EMAIL_{name}"] for name in names] == expected


def test_a_blank_variable_counts_as_unset(load):
    unset = load()
    names = ["DATABASE_URL", "BROKER_URL", "BASE_URL", "ALLOWED_HOSTS", "EMAIL_FROM", "REQUESTS_PER_MINUTE"]
    blank = load(**dict.fromkeys([*names, "SECRET_KEY", "ALLOW_PRIVATE_TARGETS"], " "))
    assert [name for name in unset if name.isupper() and blank[name] != unset[name]] == []


def test_only_postgresql_needs_libpq_and_its_absence_is_explained(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "sqlite" in load(DATABASE_URL="")["DATABASES"]["default"]["ENGINE"]
    with pytest.raises(BadInput, match=r"libpq, could not be loaded.*Windows on Arm"):
        load(DATABASE_URL="postgres://127.0.0.1/calibsite")


def test_a_secret_may_start_with_a_dollar_sign(load):
    assert load(SECRET_KEY="$HOME")["SECRET_KEY"] == "$HOME"


def test_the_secret_key_is_generated_once_at_first_use_and_is_private(load, tmp_path):
    key, folder = load()["SECRET_KEY"], tmp_path / "data"
    assert not folder.exists()
    assert len(key) >= 50
    assert load()["SECRET_KEY"] == key
    modes = {each.name: each.stat().st_mode & 0o077 for each in [folder, *folder.iterdir()]}
    assert modes == {"data": 0, "secret-key": 0}


@pytest.mark.parametrize(
    ("variables", "header"),
    [
        ({}, "max-age=31536000"),
        ({"HSTS_INCLUDE_SUBDOMAINS": "1"}, "max-age=31536000; includeSubDomains"),
        (
            {"HSTS_INCLUDE_SUBDOMAINS": "1", "HSTS_PRELOAD": "1"},
            "max-age=31536000; includeSubDomains; preload",
        ),
    ],
)
def test_hsts_covers_subdomains_and_preloads_only_if_asked(serve_over_https, variables, header):
    assert serve_over_https(**variables).get("/healthz", secure=True)["Strict-Transport-Security"] == header


def test_only_probes_escape_the_redirect_to_https(serve_over_https):
    """`serve` treats every request as secure, but another WSGI server sees that a probe is not."""
    client = serve_over_https()
    assert [client.get(path).status_code for path in ("/healthz", "/metrics", "/sign-in")] == [200, 401, 301]
