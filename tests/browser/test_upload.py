from playwright.sync_api import expect

from calibsite.cli import main
from tests.browser.checks import assert_accessible, assert_fits_a_phone, wait_for_charts
from tests.support.files import sheet, workbook
from tests.support.shared import CASES


def test_upload_a_workbook_correct_it_and_download_it(page, site, tmp_path):
    path = tmp_path / "uploaded.xlsx"
    path.write_bytes(
        workbook(Run=[["question", "rating", "Passed"], *([f"q{n}", 9, n < 6] for n in range(10))])
    )
    page.goto("/upload")
    page.get_by_label("File").set_input_files(path)
    page.get_by_role("button", name="Look at the file").click()
    expect(page.get_by_role("alert")).to_contain_text("no column is named like a confidence")

    page.get_by_label("Confidence", exact=True).select_option(label="rating")
    page.get_by_label("Scale").fill("10")
    page.get_by_role("button", name="Update the preview").click()
    expect(page.get_by_role("cell", name="0.90").first).to_be_visible()
    assert_accessible(page)

    page.get_by_role("button", name="Load", exact=True).click()
    see_agent = page.get_by_role("link", name="See uploaded")
    expect(see_agent).to_be_visible()
    site.settle()
    see_agent.click()
    wait_for_charts(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").first.click()
    assert len(download.value.path().read_text().splitlines()) == 11


def test_upload_one_file_as_two_versions(page, site, tmp_path):
    path = tmp_path / "versioned.csv"
    path.write_text("id,confidence,outcome\nq1,0.9,true\nq2,0.8,false\n")
    for version in ("v1", "<b>v2"):
        page.goto("/upload")
        page.get_by_label("File").set_input_files(path)
        page.get_by_role("button", name="Look at the file").click()
        page.get_by_label("Name the version").fill(version)
        page.get_by_role("button", name="Update the preview").click()
        expect(page.get_by_role("cell", name=version).first).to_be_visible()
        page.get_by_role("button", name="Load", exact=True).click()
        expect(page.get_by_text("'v1'")).to_be_visible()
    page.goto(page.url.removesuffix("/progress"))
    page.get_by_label("Load rows that look like stored claims").check()
    page.get_by_role("button", name="Load", exact=True).click()
    expect(page.get_by_text("as in 'q1@<b>v2'")).to_be_visible()
    assert [row["version"] for row in site.every("claims", agent="versioned")] == ["v1"] * 2 + ["<b>v2"] * 2


def test_a_sheet_that_grew_keeps_its_choices_and_a_renamed_one_asks(page, site, tmp_path):
    def send(name, rows):
        (tmp_path / name).write_text(sheet(rows, seed=7))
        page.goto("/upload")
        page.get_by_label("File").set_input_files(tmp_path / name)
        page.get_by_role("button", name="Look at the file").click()

    send("tickets.csv", 20)
    expect(page.get_by_text("ticket is different in every row")).to_be_visible()
    page.get_by_label("Id", exact=True).select_option(label="ticket")
    page.get_by_role("button", name="Load", exact=True).click()
    expect(page.get_by_text("stored 20 as new")).to_be_visible()

    send("tickets.csv", 30)
    expect(page.get_by_label("Id", exact=True)).to_have_value("=ticket")
    expect(page.get_by_text("10 new, 20 known, 0 changed")).to_be_visible()

    send("tickets (1).csv", 30)
    expect(page.get_by_role("alert")).to_contain_text("20 of the 30 new rows look like claims of import")
    assert_accessible(page)
    assert len(site.every("claims", agent="tickets")) == 20


def test_the_html_report_draws_with_no_server(new_page, tmp_path):
    name = "</script><img src=x>"
    path, out = tmp_path / "claims.csv", tmp_path / "report.html"
    path.write_text((CASES / "triage-70.csv").read_text().replace("triage", name))
    assert main(["report", str(path), "--html", str(out)]) == 0

    page = new_page(offline=True)
    page.goto(out.as_uri())
    wait_for_charts(page)
    expect(page.get_by_role("heading", name=f"{name}: Inverted")).to_be_visible()
    drawn = page.locator(".plot").first.evaluate("plot => plot.data.filter(t => t.error_y).flatMap(t => t.x)")
    assert sorted(drawn) == [0.3, 0.6, 0.9]
    assert_fits_a_phone(page)
