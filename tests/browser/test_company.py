"""Single sign-on and projects, in a browser and against a real provider."""

import pytest
from playwright.sync_api import expect

from tests.browser.checks import assert_accessible, assert_fits_a_phone
from tests.support.identity import provider
from tests.support.server import Site
from tests.support.services import free_port

CONFIG = """
projects:
  billing: {groups: {payments: member}}
  billing-staging: {groups: {payments: admin}}
  search: {}
"""


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    port = free_port()
    settings = {"OIDC_ISSUER": f"http://127.0.0.1:{port}", "OIDC_CLIENT_ID": "app", "OIDC_CLIENT_SECRET": "s"}
    with Site(tmp_path_factory.mktemp("company"), PASSWORD_SIGN_IN=0, **settings) as site:
        (site.folder / "config.yml").write_text(CONFIG)
        site.run("config", "apply", "config.yml")
        site.provider_port = port
        yield site.serve()


@pytest.fixture
def visitor(new_page, company):
    return new_page(base_url=company.url)


@pytest.fixture(scope="module")
def idp(company):
    with pytest.MonkeyPatch.context() as monkeypatch, provider(monkeypatch, company.provider_port) as started:
        yield started


def sign_in(page, subject, start="/"):
    page.goto(start)
    page.get_by_role("link", name="Continue with single sign-on").click()
    page.get_by_placeholder("sub").fill(subject)
    page.get_by_role("button", name="Authorize").click()


def expect_refusal(page, cause):
    expect(page.get_by_text(f"You were not signed in. {cause}")).to_be_visible()
    page.goto("/")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_with_the_provider_down_a_sign_in_link_still_works(visitor, company):
    """It comes first, before the provider starts."""
    visitor.goto("/")
    assert_accessible(visitor)
    visitor.get_by_role("link", name="Continue with single sign-on").click()
    expect_refusal(visitor, "The provider is not responding")
    visitor.goto(company.sign_in_link)
    expect(visitor.get_by_role("button", name="Sign out")).to_be_visible()


def test_a_group_opens_its_projects_and_no_other_until_the_person_is_removed(visitor, company, idp):
    idp.set_person("g", email="grace@example.com", email_verified=True, groups=["payments"])
    sign_in(visitor, "g", "/projects/2/alerts")
    expect(visitor).to_have_url(f"{company.url}/projects/2/alerts")
    visitor.locator(".menu summary").click()
    menu = visitor.get_by_role("navigation", name="Projects").get_by_role("link")
    expect(menu).to_have_text(["billing", "billing-staging"])
    assert_accessible(visitor)
    assert_fits_a_phone(visitor)
    menu.last.click()
    visitor.get_by_role("link", name="Settings").click()
    visitor.get_by_role("link", name="People").click()
    expect(visitor).to_have_url(f"{company.url}/projects/3/people")

    company.run("user", "remove", "grace@example.com")
    sign_in(visitor, "g")
    expect_refusal(visitor, "grace@example.com was removed")


def test_a_wrong_state_is_refused(visitor, company, idp):
    address = visitor.request.get("/oidc/start", max_redirects=0).headers["location"]
    visitor.goto(idp.authorize(address, "x").replace("state=", "state=other"))
    expect_refusal(visitor, "This attempt has expired")


@pytest.mark.parametrize(
    ("change", "claim"),
    [
        ({"iss": "http://127.0.0.1:1"}, "iss"),
        ({"aud": ["another-app"], "azp": "app"}, "aud"),
        ({"exp": 1_700_000_000}, "exp"),
    ],
    ids=["issuer", "audience", "expired"],
)
def test_a_token_that_the_provider_signed_is_still_checked(visitor, company, idp, monkeypatch, change, claim):
    monkeypatch.setattr(idp, "token_claims", change)
    sign_in(visitor, "x")
    expect_refusal(visitor, "The provider refused, or its answer was not valid")
    assert claim in company.server.log.read_text().splitlines()[-1]
