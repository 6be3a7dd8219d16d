"""Looks a series up in a page, as a reader would."""

KOREAN = "서울특별시_종로구_ko.wikipedia.org_all-access_user"
LONG = "A_" + "very_long_title_" * 15 + "en.wikipedia.org_desktop_all-agents"


def open_page(browser, url, width, **options):
    """Any error in a script fails the test."""
    page = browser.new_context(viewport={"width": width, "height": 800}, has_touch=width < 500, **options).new_page()
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(error))
    page.goto(url)
    page.locator(".found tr").first.wait_for()
    return page


def find(page, words, name):
    """Return the rows of its forecast. Its name must be whole, and nothing wider than the screen."""
    page.fill(".search", words)
    width, button = page.viewport_size["width"], page.locator(".found button").get_by_text(name, exact=True)
    (button.tap if width < 500 else button.click)()
    page.locator(".name").get_by_text(name, exact=True).wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") <= width and not page.errors
    for part in (".name", ".series", ".plot canvas"):
        box = page.locator(part).bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= width
    return [row.split("\t") for row in page.locator(".ahead tr").all_inner_texts()]
