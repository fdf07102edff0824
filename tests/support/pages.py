"""Looking at an HTML page in a real browser with no network."""

import contextlib
import re

from selenium.webdriver.common.by import By

from tests.support.browser import firefox
from webhook.sandbox.processes import wait_until

HOSTILE = [
    "<script>alert(1)</script>",
    "</td></tr></table><img src=x onerror=alert(1)>",
    '" onmouseover="alert(1)',
    "</script><!-- {{ 7 * 7 }} &amp;",
    '=HYPERLINK("x")',
]
# Firefox does not tell its driver what the page's own security policy has blocked.
LOG_VIOLATIONS = "() => addEventListener('securitypolicyviolation', event => console.error(event.blockedURI))"


@contextlib.contextmanager
def opening_pages(home):
    """Gives a function that opens a page. That must raise no dialog, log no error, and load nothing but itself."""
    events = []

    def show(file, *, width=1280, scripts=True):
        page = cleanup.enter_context(firefox(home, scripts=scripts))
        page.browsing_context.set_viewport(page.current_window_handle, {"width": width, "height": 700})
        page.browsing_context.add_event_handler("user_prompt_opened", events.append)
        page.script.add_javascript_error_handler(events.append)
        page.script.add_console_message_handler(lambda message: events.append(message.text))
        page.script.add_preload_script(LOG_VIOLATIONS)
        page.network.add_event_handler("before_request_sent", events.append)
        page.get(file.as_uri())
        # Firefox reports no request for a local file.
        assert find(page, "[src], [srcset], [data], link:not([href^='data:'])") == []
        assert not re.search(
            r"@import|url\(", "".join(each.get_property("textContent") for each in find(page, "style"))
        )
        # Events come in order, so none is still on its way once this one is here.
        cleanup.callback(wait_until, lambda: "end" in events, "the browser's events")
        cleanup.callback(page.execute_script, "console.log('end')")
        return page

    with contextlib.ExitStack() as cleanup:
        yield show
    assert events == ["end"]


def find(page, selector):
    return page.find_elements(By.CSS_SELECTOR, selector)


def texts(page, selector):
    return [each.get_property("innerText") for each in find(page, selector) if each.is_displayed()]
