from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from kace_web.accounts import links, tokens
from kace_web.models import Token
from tests.kace_web.axe import serious_violations

pytestmark = pytest.mark.usefixtures("gallery")

FORMULAS = r"""$\vec{a}$, \(b_1 * b_2\), $$\frac12$$ and \[ 50% \mbox{ of } c \] for $5 and $10.
\begin{align*} x &= 1 \\ y &= 2 \end{align*}
\begin{eqnarray*} x &=& 1 \end{eqnarray*}
\begin{tabular}{c|c} $n$ & two words \\ \hline 1 & 2 \end{tabular}
$\nonsense{<b>}$ $$LONG$$""".replace("LONG", "+".join("abcdefghijklmnopqrstuvwxyz"))
HOSTILE = r"""<script>window.ran = 1</script> <img src=x onerror="window.ran = 1">
[a](javascript:window.ran=1)
![b](http://127.0.0.1:9/b.png) $\href{javascript:window.ran=1}{c}$
$\includegraphics{http://127.0.0.1:9/d.png}$
$\text{ style="x" onclick="window.ran=1"}$"""


def showing(text):
    return "/gallery/?" + urlencode({"text": text})


def test_the_shared_parts_are_typeset_accessible_and_fit_a_phone(page_for):
    page = page_for("reviewer")
    page.set_viewport_size({"width": 390, "height": 800})
    page.visit(showing(FORMULAS))
    expect(page.locator("#text .katex")).to_have_count(8)
    expect(page.locator(".math-failed")).to_have_text(r"\nonsense{<b>}")
    expect(page.locator("#text")).to_contain_text("for $5 and $10.")
    expect(page.locator(".math-wide")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert serious_violations(page) == []

    page.get_by_role("button", name="Show all").click()
    expect(page.locator("[data-fold=open]")).to_be_visible()
    page.get_by_role("button", name="Swap").click()
    expect(page.locator("#text .katex")).to_have_count(1)


def test_the_login_page_is_accessible_and_the_check_can_fail(page, live_server, users):
    page.goto(f"{live_server.url}/login/")
    assert serious_violations(page) == []
    page.locator("h1").evaluate("heading => heading.style.color = '#222'")
    [violation] = serious_violations(page)
    assert violation.startswith("dark: color-contrast")


def test_a_long_reply_is_typeset_as_it_is_reached(page_for):
    page = page_for("viewer")
    page.visit(showing("$x$\n\n" * 400))
    expect(page.locator("#text .math").first).to_contain_class("math-done")
    last = page.locator("#text .math").last
    expect(last).not_to_contain_class("math-done")
    last.scroll_into_view_if_needed()
    expect(last).to_contain_class("math-done")


def test_hostile_text_stays_inert(page_for, live_server):
    page = page_for("viewer")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.visit(showing(HOSTILE))
    expect(page.locator("#text .math-done")).to_have_count(3)
    assert page.locator("#text").locator("script, img, [onclick], [href^=javascript]").count() == 0
    assert page.evaluate("window.ran") is None
    assert all(url.startswith(live_server.url) for url in requested)


def test_double_clicks_failures_and_an_expired_session(page_for):
    page = page_for("reviewer")
    page.visit("/gallery/")
    for name in ("Tally", "Count"):
        with page.expect_response("**/count/"):
            page.get_by_role("button", name=name).dblclick(delay=50)
    page.get_by_role("button", name="Clash").click()
    expect(page.locator("#toasts")).to_contain_text("Card <b>7</b> is gone.")
    assert Token.objects.count() == 2

    page.context.set_offline(True)
    page.get_by_role("button", name="Swap").click()
    expect(page.locator("#toasts")).to_contain_text("Cannot reach the server")
    page.context.set_offline(False)

    page.context.clear_cookies()
    page.get_by_role("button", name="Swap").click()
    page.wait_for_url("**/login/?next=/gallery/")


def test_the_first_admin_sets_up_invites_and_picks_a_theme(page, live_server):
    page.goto(f"{live_server.url}{links.setup_path()}?next=/users/")
    page.get_by_label("User name").fill("ada")
    page.get_by_label("New password", exact=True).fill("a fine password")
    page.get_by_label("New password again").fill("a fine password")
    assert serious_violations(page) == []
    page.get_by_role("button", name="Create the admin").click()

    page.get_by_role("button", name="ada").click()
    page.get_by_role("button", name="Dark").click()
    page.get_by_label("User name").fill("emmy")
    page.get_by_role("button", name="Create an invitation link").click()
    assert "/welcome/password/" in page.locator("#secret").input_value()
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")
    assert serious_violations(page) == []

    page.goto(f"{live_server.url}/account/")
    page.get_by_role("button", name="Create a token").click()
    assert tokens.user_for_token(page.locator("#secret").input_value()).username == "ada"
    assert serious_violations(page) == []
