"""The clients, over real HTTP."""

import subprocess
import sys
import time
from email.utils import formatdate

import pytest
from click.testing import CliRunner
from venues import (
    DAY,
    HOUR,
    START,
    bets,
    buckets,
    candle,
    gamma_event,
    gamma_market,
    iso,
    kalshi_market,
    manifold_market,
)

import brierkit as bk
from brierkit.cli import main
from brierkit.markets import client, manifold

VENUES = ("polymarket", "kalshi", "manifold")
HISTORY = {"polymarket": "prices-history", "kalshi": "candlesticks", "manifold": "/bets"}
THIRD = {
    "polymarket": "token_id=300001",
    "kalshi": "KXS1-E3-A/candlesticks",
    "manifold": "contractId=M3",
}
HTML = b"<html><body><h1>Bad gateway</h1></body></html>"
RIGHT = (3 * 0.2**2 + 2 * 0.8**2) / 5  # five markets at 0.8, of which three resolve yes


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def ids(folder):
    return sorted(bk.read(folder).questions["question"])


def notes(folder):
    return {note.code: note.message for note in bk.read(folder).notes}


@pytest.mark.parametrize("venue", VENUES)
def test_every_page_is_fetched_once_and_scores_as_worked_by_hand(venue, fetch, server, monkeypatch):
    monkeypatch.setattr(manifold, "PAGE", 2)
    fetched = fetch(venue)
    assert (fetched.saved, fetched.set_aside, fetched.requests) == (5, {}, len(server.log))
    row = bk.score(fetched, at="5d").rows.row(0, named=True)
    assert (row["forecaster"], row["n"], row["score"]) == (venue, 5, pytest.approx(RIGHT))
    assert [path.name for path in fetched.folder.iterdir()] == [venue]

    server.log.clear()
    assert fetch(venue).already_saved == 5
    assert server.asked(HISTORY[venue]) == []


@pytest.mark.parametrize(
    ("venue", "options", "expected"),
    [
        ("polymarket", {"category": "Sports"}, ["2", "4"]),
        ("polymarket", {"limit": 3}, ["1", "2", "3"]),
        ("kalshi", {"category": "climate-and-weather"}, ["KXS0-E2-A", "KXS0-E4-A"]),
        ("kalshi", {"series": "kxs0"}, ["KXS0-E2-A", "KXS0-E4-A"]),
        ("kalshi", {"until": "2025-01-12"}, ["KXS0-E2-A", "KXS0-E4-A"]),
        ("kalshi", {"since": "2025-01-13"}, ["KXS1-E1-A", "KXS1-E3-A", "KXS1-E5-A"]),
        ("manifold", {"category": "sports-default", "until": "2025-01-12"}, ["M2", "M4"]),
        ("manifold", {"limit": 1, "min_traders": 20}, ["M5"]),
    ],
)
def test_filters(fetch, venue, options, expected):
    assert ids(fetch(venue, **options)) == expected


@pytest.mark.parametrize("venue", VENUES)
@pytest.mark.parametrize("options", [{"since": "2026-01-01"}, {"min_volume": 1000}])
def test_filters_hold_though_the_service_ignores_them(fetch, venue, options):
    with pytest.raises(bk.UsageError, match="No resolved market matches"):
        fetch(venue, **options)


@pytest.mark.parametrize(
    ("venue", "name", "expected"),
    [
        ("polymarket", 3, "3"),
        ("polymarket", "thing-3", "3"),
        ("polymarket", f"0x{3:064x}", "3"),
        ("polymarket", "https://polymarket.com/event/event-of-3?tid=1", "3"),
        ("polymarket", "polymarket.com/es/event/event-of-3/thing-3", "3"),
        ("kalshi", "kxs1-e3-a", "KXS1-E3-A"),
        ("kalshi", "KXS0-E2-A", "KXS0-E2-A"),
        ("kalshi", "https://kalshi.com/markets/kxs0/some-words/kxs0-e2", "KXS0-E2-A"),
        ("manifold", "M3", "M3"),
        ("manifold", "https://manifold.markets/someone/will-m3-happen#top", "M3"),
    ],
)
def test_markets_by_id_or_address(fetch, venue, name, expected):
    data = bk.read(fetch(venue, name))
    assert data.questions["question"].to_list() == [expected]
    assert data.question_columns["category"][0] in ("politics", "climate-and-weather")


def test_markets_that_resolved_early_are_not_listed_until_they_are_due(fetch, server):
    for event in server.events:
        event["endDate"] = "2100-01-01T00:00:00Z" if event["id"] != "1" else event["endDate"]
    for market in server.kalshi_markets:
        if market["ticker"] != "KXS1-E1-A":
            market["expected_expiration_time"] = "2100-01-01T00:00:00Z"
    assert (fetch("polymarket").saved, fetch("kalshi").saved) == (1, 1)
    assert fetch("polymarket", "thing-3").saved == 1


def test_a_market_fetched_under_two_names_counts_once(fetch):
    fetched = fetch("manifold", ["M3", "will-m3-happen"])
    assert bk.score(fetched).counts.excluded == {"repeated": 4}


@pytest.mark.parametrize("venue", VENUES)
@pytest.mark.parametrize(
    "fault",
    [
        (429, {"error": "too many requests"}, {}),
        (500, {"message": "oops"}, {}),
        (502, HTML, {}),
        (200, HTML, {}),
        "cut",
    ],
    ids=["429", "500", "html-error", "html-200", "cut"],
)
def test_hiccups_change_nothing(venue, fault, fetch, server, tmp_path):
    clean = contents(fetch(venue, output=tmp_path / "clean", limit=2).folder)
    server.faults = {HISTORY[venue]: [fault] * 3, "": [fault] * 2}
    assert contents(fetch(venue, limit=2).folder) == clean
    assert not any(server.faults.values())


def test_a_request_that_times_out_is_made_again(fetch, server):
    server.faults["/bets"] = ["hang"]
    assert fetch("manifold", "M1", timeout=0.3).saved == 1
    assert len(server.asked("/bets")) >= 2


@pytest.mark.parametrize("dated", [False, True])
def test_retry_after_holds_back_every_thread(fetch, server, dated):
    wait = formatdate(time.time() + 1.9, usegmt=True) if dated else "0.5"
    server.faults["/market/"] = [(429, b"", {"Retry-After": wait})]
    began = time.monotonic()
    fetch("manifold", ["M1", "M2", "M3"], rate=20)
    assert server.log[-4][0] - began >= 0.5


def test_a_very_long_retry_after_stops_the_run(fetch, server):
    server.faults[""] = [(429, b"", {"Retry-After": "86400"})]
    with pytest.raises(bk.BrierkitError, match=r"1,440 minutes.*run the same command again"):
        fetch("manifold")


def test_progress_is_told_of_each_request_and_event(fetch):
    told = set()
    fetch("manifold", progress=lambda so_far: told.add((so_far.requests, so_far.saved)))
    assert [set(counts) for counts in zip(*told, strict=True)] == [set(range(1, 12)), set(range(6))]


def test_the_rate_is_never_passed(fetch, server):
    began = time.monotonic()
    fetch("polymarket", rate=40)
    assert all(at - began >= (n - 0.5) / 40 for n, (at, _) in enumerate(server.log))


@pytest.mark.parametrize("venue", VENUES)
@pytest.mark.parametrize("fault", [(500, HTML, {}), (403, HTML, {}), (200, "text", {})])
def test_one_bad_market_is_set_aside_counted_and_tried_again(venue, fault, fetch, server):
    server.faults[THIRD[venue]] = [fault] * 99
    fetched = fetch(venue, retries=1)
    assert len(fetched.set_aside) == 1
    card = bk.score(fetched, at="5d")
    assert (card.rows["n"][0], card.counts.excluded["set_aside"]) == (4, 1)
    assert "<html>" not in notes(fetched)["set_aside"]

    server.faults.clear()
    assert fetch(venue).already_saved == 4
    assert bk.score(fetched, at="5d").rows["score"][0] == pytest.approx(RIGHT)
    assert "set_aside" not in notes(fetched)


def test_a_second_run_asks_only_for_the_member_that_failed(fetch, server):
    members = [gamma_market(1), gamma_market(2, ("0", "1"))]
    server.events = [gamma_event(9, members)]
    server.faults["token_id=200001"] = [(403, HTML, {})]
    assert list(fetch("polymarket").set_aside) == ["2"]
    server.log.clear()
    assert bk.score(fetch("polymarket")).rows["n"][0] == 2
    assert server.asked("token_id=100001") == []


def test_a_service_that_is_down_stops_the_run(fetch, server):
    server.faults[""] = [(503, HTML, {})] * 999
    with pytest.raises(bk.BrierkitError, match=r"20 requests in a row failed.*503"):
        fetch("manifold", [f"M{n}" for n in range(300)], retries=0)
    assert len(server.log) < 150


@pytest.mark.parametrize(
    ("venue", "path", "page"),
    [
        ("polymarket", "/events/keyset", {"events": [], "next_cursor": "2"}),
        ("kalshi", "^/markets\\?", {"markets": [], "cursor": "2"}),
    ],
)
def test_a_repeated_cursor_stops_the_run_and_an_empty_page_does_not(
    venue, path, page, fetch, server
):
    server.faults[path] = [(200, page, {})] * 9
    with pytest.raises(bk.BrierkitError, match="repeats its cursor"):
        fetch(venue)
    server.faults[path] = [(200, page, {})]
    assert fetch(venue).saved == 3  # all but the first page's two


def test_endless_empty_pages_stop_the_run(fetch, server, monkeypatch):
    monkeypatch.setattr(client, "EMPTY_PAGES", 4)
    server.faults["keyset"] = [(200, {"events": [], "next_cursor": f"c{n}"}, {}) for n in range(9)]
    with pytest.raises(bk.BrierkitError, match="only empty pages"):
        fetch("polymarket")


def test_a_reply_past_the_limit_is_refused(fetch, monkeypatch):
    monkeypatch.setattr(client, "REPLY_BYTES", 100)
    with pytest.raises(bk.BrierkitError, match="sent over 100 bytes"):
        fetch("manifold", "M1")


def test_redirects_are_not_followed(fetch, server):
    server.faults["/market/M1"] = [(302, b"", {"Location": f"{server.url}/market/M2"})]
    with pytest.raises(bk.BrierkitError, match="302"):
        fetch("manifold", "M1")


def test_bets_that_share_a_page_boundary_are_all_kept(fetch, server, monkeypatch):
    monkeypatch.setattr(manifold, "PAGE", 3)
    server.bets = bets("M1", {1: 0.6, 2: 0.7, 3: 0.8, 4: 0.9, 5: 0.4})
    server.bets[3]["createdTime"] = server.bets[2]["createdTime"]
    prices = bk.read(fetch("manifold", "M1")).forecasts["p"]
    assert prices.to_list() == [0.5, 0.6, 0.7, 0.8, 0.9, 0.4]

    server.bets = [bet | {"createdTime": 5, "contractId": "M2"} for bet in server.bets]
    assert "repeats a full page" in fetch("manifold", ["M1", "M2"]).set_aside["M2"]


def test_a_trade_on_one_answer_moves_the_others(fetch, server):
    answers = [{"id": "a", "text": "Red"}, {"id": "b", "text": "Blue"}]
    kind = {"outcomeType": "MULTIPLE_CHOICE", "mechanism": "cpmm-multi-1"}
    server.manifold = [
        manifold_market("G", "b", answers=answers, shouldAnswersSumToOne=True, **kind)
    ]
    server.bets = bets("G", {1: 0.3}, answerId="a")
    server.bets += bets("G", {1: 0.7}, answerId="b", isRedemption=True, amount=0)
    assert bk.score(fetch("manifold"), at="5d").rows["score"][0] == pytest.approx(0.18)


def test_polymarket_falls_back_to_coarser_prices_and_counts_markets_with_none(fetch, server):
    payout = buckets({10: 1}, 0)
    server.buckets["100001", 3 * HOUR] = payout
    server.buckets["100001", 12 * HOUR] = buckets({4: 0.8}, 12 * HOUR) + payout
    del server.buckets["200001", 3 * HOUR], server.buckets["300001", 3 * HOUR]
    server.samples["200001"] = [{"t": START + n * DAY // 2, "p": 0.8} for n in range(3)]
    said = notes(fetch("polymarket"))
    for kind in ("3-hour buckets", "12-hour buckets", "samples at 12-hour steps"):
        assert kind in said["price_sampling"]
    assert said["no_prices"] == "There is no price history for 1 resolved Polymarket market: '3'."


def test_polymarket_asks_by_position_in_version_2_and_finely_for_short_markets(fetch, server):
    market = gamma_market(7, ends=1, version="v2", positionIds=["71", "72"])
    server.events = [gamma_event(7, [market])]
    server.buckets["71", 300] = buckets({0.5: 0.9}, 300)
    assert bk.read(fetch("polymarket")).forecasts["p"].to_list() == [0.9]


def test_kalshi_joins_both_tiers_splits_long_windows_and_sets_bad_ones_aside(fetch, server):
    server.kalshi_events["K-E"] = {"event_ticker": "K-E", "series_ticker": "K"}
    server.kalshi_markets = [
        kalshi_market("K-E-OLD"),
        kalshi_market("K-E-LONG", ends=500),
        kalshi_market("K-E-BAD", opens=300, ends=200),
    ]
    server.candles = {
        "K-E-OLD": [candle(1, 0.2, 0.2)],
        "K-E-LONG": [candle(day, 0.6, 0.6) for day in (1, 4999 / 24, 499)],
    }
    fetched = fetch("kalshi")
    assert list(fetched.set_aside) == ["K-E-BAD"]
    assert bk.read(fetched).forecasts["p"].to_list() == [0.2, 0.6, 0.6, 0.6]


def test_an_open_market_is_asked_for_again(fetch, server):
    resolved = server.kalshi_markets[0]
    server.kalshi_markets[0] = resolved | {
        "status": "active",
        "result": "",
        "close_time": iso(9000),
    }
    assert fetch("kalshi", "KXS1-E1", coarse=True).unresolved == 1
    server.kalshi_markets[0] = resolved
    assert bk.score(fetch("kalshi", "KXS1-E1")).rows["n"][0] == 1


def test_a_saved_file_that_was_cut_short_is_fetched_again(fetch):
    (path,) = (fetch("manifold", "M1").folder / "manifold").iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:200])
    fetch("manifold", "M1")
    assert path.read_bytes() == whole


def test_ids_stay_inside_the_folder_and_the_route(fetch, server, tmp_path):
    names = ["../../up", "..\\up", "C:x", "a?b#c", "CON", "con", "é" * 200, "..", "a\nb"]
    server.manifold = [manifold_market(name, opens=n / 99) for n, name in enumerate(names)]
    fetched = fetch("manifold")
    assert (fetched.saved, sorted(fetched.set_aside)) == (7, ["..", "a\nb"])
    assert {path.parent.as_posix() for path in contents(tmp_path)} == {"out/manifold"}
    assert len({path.name.lower() for path in contents(tmp_path)}) == len(names)
    assert all(target.count("/") == 2 for target in server.asked("^/market/"))


@pytest.mark.parametrize(
    ("venue", "name", "options", "message"),
    [
        ("betfair", None, {}, "no venue"),
        ("manifold", "../M1", {}, "neither an id nor"),
        ("manifold", "https://kalshi.com/markets/a/b/c", {}, "page on manifold.markets"),
        ("kalshi", "kalshi.com/markets/kxrain/rain", {}, "--series KXRAIN"),
        ("manifold", "M1", {"category": "x"}, "not both"),
        ("manifold", [], {}, "empty"),
        ("manifold", None, {"series": "x"}, "does not apply"),
        ("manifold", None, {"since": "1/2/25"}, "takes a date"),
        ("manifold", None, {"since": "2025-02-01", "until": "2025-01-01"}, "Swap"),
    ],
)
def test_mistakes_are_refused_before_any_request(fetch, server, venue, name, options, message):
    with pytest.raises(bk.UsageError, match=message):
        fetch(venue, name, **options)
    assert server.log == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_command_reports_what_it_did(arguments, tmp_path, encoding):
    (tmp_path / "ids.txt").write_text("M2\r\nnope\r\n", encoding)
    given = arguments("manifold", "M1", "--ids", tmp_path / "ids.txt", "-o", tmp_path / "out")
    result = CliRunner().invoke(main, given)
    assert result.exit_code == 0
    assert result.stdout == "Saved 2 events; 1 market set aside; 6 requests.\n"
    assert "Set aside 'nope': There is no such market." in result.stderr

    result = CliRunner().invoke(main, arguments("manifold", "-o", tmp_path / "ids.txt"))
    assert (result.exit_code, "Cannot write" in result.stderr) == (2, True)


@pytest.mark.parametrize("venue", VENUES)
def test_a_killed_run_resumes_to_identical_data(venue, fetch, server, arguments, tmp_path):
    clean = contents(fetch(venue, output=tmp_path / "clean").folder)
    server.log.clear()
    server.faults[THIRD[venue]] = [None] * (venue == "polymarket") + ["hang"]
    command = [sys.executable, "-m", "brierkit", *arguments(venue, "-o", tmp_path / "out")]
    with subprocess.Popen(command) as process:
        deadline = time.monotonic() + 30
        while server.faults[THIRD[venue]] or len(list(tmp_path.glob(f"out/{venue}/*"))) < 4:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        process.kill()
    assert bk.score(tmp_path / "out").rows["n"][0] == 4
    server.log.clear()
    assert contents(fetch(venue).folder) == clean
    assert len(server.log) <= 2  # the request that hung, and at most the page after it


@pytest.mark.parametrize(
    ("venue", "message"),
    [("manifold", "no topic 'polytics'"), ("kalshi", "no category 'Polytics'.*'Politics'")],
)
def test_an_unknown_category_is_refused_after_one_request(fetch, server, venue, message):
    with pytest.raises(bk.UsageError, match=message):
        fetch(venue, category="Polytics")
    assert len(server.log) == 1
