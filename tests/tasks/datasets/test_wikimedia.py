"""Wikimedia's API and dumps, against a mock that behaves as their documentation says."""

import bz2
import json
import time
from datetime import UTC, datetime
from urllib.parse import unquote

import numpy as np
import pytest
from nights import START, Site, day, serving

from nightcast import NightcastError
from nightcast.data_contracts.errors import TransientError
from nightcast.tasks.datasets.page_names import unknown_pages_sentence
from nightcast.tasks.datasets.wikimedia import client, dumps
from nightcast.tasks.nightly import clock, intake

CONTACT = "ops@example.org"
ODD = 'AC/DC_100%?#"서울"'
NAN = np.nan


class Wikimedia:
    """`views` are the users' of English Wikipedia, by title and day. Days of no views are left out.

    As in the service, a day's totals and its articles are loaded apart: `lagging` has the articles that still lack it.
    """

    def __init__(self):
        self.views = {"Seoul": [5, 0, 7, 8, 0, 9], ODD: [0, 0, 3, 0, 0, 0], "Nothing": [0] * 6}
        self.loaded, self.requests, self.troubles = {0, 1, 2, 3}, [], []
        self.lagging, self.main_page, self.cuts, self.sent = {}, [10**6] * 6, [], []

    def __call__(self, request):
        self.requests.append((time.monotonic(), request.path))
        if CONTACT not in request.headers["User-Agent"]:
            return 403, {}, b""
        if self.troubles:
            return self.troubles.pop(0)
        return self.file(request) if request.path.endswith(".bz2") else self.api(request.path)

    def file(self, request):
        """With ranges, as a web server has them. The line drops after each of `cuts` bytes."""
        status, _, whole = self.dump(request.path)
        first, headers = int(request.headers.get("Range", "bytes=0-")[6:-1]), {"ETag": '"1"'}
        if first:
            status, headers["Content-Range"] = 206, f"bytes {first}-{len(whole) - 1}/{len(whole)}"
        self.sent.append(len(body := whole[first:][: self.cuts.pop(0) if self.cuts else None]))
        return status, headers | {"Content-Length": len(whole) - first}, body

    def api(self, path):
        kind, project, _, _, *title, _, first, last = path.split("/")[1:]
        views, loaded = [10**6] * 6, self.loaded
        if kind == "per-article":
            views = ({"Main_Page": self.main_page} | self.views).get(unquote(*title), [0] * 6)
            loaded = {number for number in loaded if unquote(*title) not in self.lagging.get(number, ())}
        stamps = {number: day(number).replace("-", "") for number in sorted(loaded) if views[number]}
        items = [{"timestamp": f"{s}00", "views": views[n]} for n, s in stamps.items() if first[:8] <= s <= last[:8]]
        found = items and project == "en.wikipedia.org"
        return (200, {}, json.dumps({"items": items}).encode()) if found else (404, {}, b'{"title": "Not found."}')

    def dump(self, path):
        _, stamp, agent = path.removesuffix(".bz2").rsplit("-", 2)
        number = int(stamp[-2:]) - 1
        if number not in self.loaded or not path.startswith("/2024/2024-01/pageviews-202401"):
            return 404, {}, b""
        lines = ["de.wikipedia Seoul 1 desktop 1000 A1000", "en.wikipedia Other null desktop 1 A1"]
        for title, views in self.views.items():
            title = '"' + title.replace('"', '\\"') + '"' if '"' in title else title
            if views[number] and agent == "user":
                lines.append(f"en.wikipedia {title} 7 desktop {views[number] - 2} A1")
                lines += [f"en.wikipedia {title} null mobile-web 1 B1", f"en.wikipedia {title} mobile-web 1 C1"]
        lines += ["en.wikipedia Seoul 7 desktop 100 A100"] * (agent == "spider")
        text = "\n".join(lines).encode() + b"\nen.wikipedia \xff 1 desktop 1 A1\n"
        return 200, {}, bz2.compress(text[:50]) + bz2.compress(text[50:])


@pytest.fixture
def wiki(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(dumps, "BATCH_BYTES", 100)
    mock, site = Wikimedia(), Site(tmp_path)
    with serving(mock) as url:

        def night(as_of, **settings):
            pages = [f"{title}_en.wikipedia.org_all-access_user" for title in mock.views]
            source = {"pages": pages, "contact": CONTACT, "since": day(0), "url": url, "requests_per_minute": 1e5}
            site.set(data=None, wikimedia=source | settings)
            mock.taken = intake.take_in(site.config, clock.parse(day(as_of)), datetime.now(UTC))
            panel = mock.taken.panel
            return panel.window(slice(None), np.full(len(panel), START.astype(int)), as_of)

        mock.night, mock.site = night, site
        yield mock


@pytest.mark.parametrize("via", ["api", "dumps"])
def test_an_absent_day_is_zero_only_once_it_is_loaded(wiki, via):
    wiki.loaded = {0, 1, 3}
    expected = np.array([[5, 0, NAN, 8, NAN], [NAN] * 5, [NAN] * 5])
    np.testing.assert_array_equal(wiki.night(5, via=via), expected)
    assert wiki.taken.overdue == 1
    wiki.loaded = set(range(6))
    expected = np.array([[5, 0, 7, 8, 0, 9], [NAN, NAN, 3, 0 if via == "api" else NAN, 0, 0], [NAN] * 6])
    np.testing.assert_array_equal(wiki.night(6, via=via), expected)
    assert (wiki.taken.version.changes["late"], wiki.taken.overdue) == (1, 0)


@pytest.mark.parametrize("has_main_page", [True, False])
def test_a_day_whose_total_comes_before_its_articles_has_not_arrived(wiki, has_main_page):
    wiki.views, wiki.main_page = {"Busy": [50] * 6, "Other": [60] * 6, "Quiet": [1, 0, 1, 0, 0, 0]}, [has_main_page] * 6
    wiki.night(4)
    wiki.loaded.add(4)
    wiki.lagging = {4: {"Main_Page", *wiki.views}}
    assert np.isnan(wiki.night(5)[:, 4]).all() and wiki.taken.overdue == 1
    wiki.lagging = {4: {"Other", "Quiet"}}  # Their load is under way.
    np.testing.assert_array_equal(wiki.night(5)[:, 4], [50, NAN, NAN])
    wiki.lagging = {}
    assert wiki.night(5)[:, 4].tolist() == [50, 60, 0]


@pytest.mark.parametrize("via", ["api", "dumps"])
def test_a_misspelt_or_encoded_title_is_named_as_unknown(wiki, via):
    wiki.views["Café"] = [9] * 6
    pages = [f"{title}_en.wikipedia.org_all-access_user" for title in ("Café", "Soeul", "Caf%C3%A9")]
    wiki.night(4, via=via, pages=pages)
    active = intake.active_series(wiki.site.config, wiki.taken)
    assert active.reading.panel.ids.tolist() == pages[:1]
    assert active.retired.rows() == [(page, intake.UNKNOWN_PAGE) for page in pages[1:]]
    assert f"as {pages[0]!r}" in unknown_pages_sentence(pages[1:])


def test_dumps_are_announced_and_a_cut_one_goes_on_where_it_stopped(wiki, caplog):
    wiki.cuts = [40, 30]
    assert wiki.night(4, via="dumps")[0].tolist() == [5, 0, 7, 8]
    assert sum(wiki.sent[:3]) == len(wiki.dump(wiki.requests[0][1])[2]) and len(wiki.sent) == 6
    assert "4 files of Wikimedia's, about 2 GB" in caplog.text


def test_the_api_rereads_a_window_and_fetches_a_new_page_whole(wiki):
    wiki.night(4)
    wiki.views |= {"Seoul": [6, 0, 7, 80, 0, 9], "New": [1, 2, 3, 4, 5, 6]}
    wiki.loaded.add(4)
    views = wiki.night(5, reread_days=2)
    np.testing.assert_array_equal(views[[0, 3]], [[5, 0, 7, 80, 0], [1, 2, 3, 4, 5]])
    assert (wiki.taken.version.changes["revised"], wiki.taken.version.changes["new_series"]) == (1, 1)


def test_dumps_are_read_once_and_summed_by_access_and_agent(wiki):
    kinds = ("desktop_user", "mobile-web_user", "all-access_spider", "all-access_all-agents")
    pages = [f"Seoul_en.wikipedia.org_{kind}" for kind in kinds]
    assert wiki.night(3, via="dumps", pages=pages)[:, 2].tolist() == [5, 2, 100, 107]
    wiki.requests.clear()
    wiki.night(4, via="dumps", pages=pages)
    assert [path for _, path in wiki.requests] == [f"/2024/2024-01/pageviews-20240104-{a}.bz2" for a in dumps.AGENTS]


def test_requests_are_paced_and_wait_as_told(wiki):
    wiki.troubles = [(429, {"Retry-After": "1"}, b""), (503, {}, b""), (200, {}, b"<html>")]
    assert wiki.night(4, requests_per_minute=600)[0].tolist() == [5, 0, 7, 8]
    times = [when for when, _ in wiki.requests]
    assert times[1] - times[0] >= 1
    assert times[-1] - times[0] >= 1 + 0.1 * (len(times) - 2)


@pytest.mark.parametrize(
    ("via", "answer", "words", "may_pass"),
    [
        ("api", (500, {}, b""), "failed 5 times, last with status 500", True),
        ("api", (429, {}, b""), "failed 5 times, last with status 429", True),
        ("api", (403, {}, b""), "refused with status 403", False),
        ("api", (429, {"Retry-After": "Wed, 01 Jan 2200 00:00:00 GMT"}, b""), "asks for a pause", False),
        ("dumps", (200, {}, bz2.compress(b"en.wikipedia Seoul 7 desktop 1 A1\n")[:-9]), "cut short", True),
        ("dumps", (200, {}, b"<html>"), "not a bzip2 file", True),
    ],
)
def test_a_failing_service_stores_nothing(wiki, via, answer, words, may_pass):
    wiki.troubles = [answer] * 5
    with pytest.raises(NightcastError, match=words) as caught:
        wiki.night(4, via=via)
    assert isinstance(caught.value, TransientError) == may_pass
    assert len(wiki.requests) == (5 if may_pass else 1)
    assert not wiki.site.files()


def test_the_last_pause_is_kept_before_the_stage_may_run_again(wiki):
    wiki.troubles = [(503, {}, b"")] * 4 + [(429, {"Retry-After": "1"}, b"")]
    with pytest.raises(TransientError):
        wiki.night(4)
    assert time.monotonic() - wiki.requests[-1][0] >= 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"contact": "me"}, "e-mail address"),
        ({"contact": "a@b.c\r\nX: y"}, "e-mail address"),
        ({"pages": ["Seoul"]}, "TITLE_PROJECT_ACCESS_AGENT"),
        ({"pages": "absent.txt"}, "a page on each line"),
        ({"pages": [f"{n}_en.wikipedia.org_desktop_user" for n in range(10_001)]}, "via: dumps"),
    ],
)
def test_mistakes_are_refused_before_any_request(wiki, settings, words):
    with pytest.raises(NightcastError, match=words):
        wiki.night(4, **settings)
    assert not wiki.requests


def test_a_file_of_pages_lies_beside_its_config(wiki, tmp_path):
    (tmp_path / "pages.txt").write_text("Seoul_en.wikipedia.org_all-access_user\r\n\r\n", encoding="utf-8-sig")
    assert wiki.night(4, pages="pages.txt").tolist() == [[5, 0, 7, 8]]
