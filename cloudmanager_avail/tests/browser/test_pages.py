"""The pages in Chromium. The last test uses up the example's held host."""

import re

from playwright.sync_api import expect

from cloudmanager_avail.tests.helpers import CHECKOUT
from tools.minicloud import availability, processes
from tools.minicloud.admin import Admin

HELD = re.compile("compute-2, no")
SCRIPT = "<script>alert(1)</script>"


def photograph(page, name):
    """At each width, nothing may need scrolling sideways."""
    for size, width, height in (("phone", 390, 800), ("desktop", 1280, 680)):
        page.set_viewport_size({"width": width, "height": height})
        path = CHECKOUT / f"build/screenshots/{name}-{size}.png"
        page.screenshot(path=path, full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def tab_to(page, name):
    """Reach a control of ours with the keyboard alone."""
    focused = """() => {
        const control = document.querySelector("main :focus");
        return control?.innerText || control?.getAttribute("value");
    }"""
    for _ in range(100):
        page.keyboard.press("Tab")
        if re.match(name, page.evaluate(focused) or ""):
            return
    raise AssertionError(f"Tab never reaches {name}")


def press(page, name):
    tab_to(page, name)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def main(page):
    return page.get_by_role("main")


def test_a_reader_has_no_order_buttons_and_cannot_post_one(log_in, cloud):
    page = log_in("desk")
    expect(main(page)).to_contain_text("1 incident waits for a decision")
    expect(main(page).locator(".btn")).to_have_count(0)
    page.get_by_role("link", name=HELD).click()
    expect(main(page)).to_contain_text("max_down_hosts")
    expect(main(page).locator(".btn")).to_have_count(0)

    page.goto(f"{page.url}approve/")
    expect(main(page)).to_contain_text("You may not give this order")
    expect(main(page).get_by_role("button")).to_have_count(0)
    main(page).locator("form").evaluate("form => form.submit()")
    expect(main(page)).to_contain_text("The order was refused")
    [held] = availability.ask(Admin(cloud), "status")["waiting"]
    assert held["approved_by"] is None

    page.goto("/availability/hosts/")
    expect(main(page).locator("tbody tr")).to_have_count(4)
    expect(main(page).locator(".btn")).to_have_count(0)


def test_a_member_sees_own_servers_and_no_host(log_in):
    page = log_in("demo", "/availability/servers/")
    expect(main(page)).to_contain_text("web-1")
    assert "compute-" not in page.content()
    links = page.locator("#sidebar a[href^='/availability']")
    expect(links).to_have_text(["Server Outages"])
    photograph(page, "member")
    assert "compute-" not in page.request.get("/availability/").text()


def test_a_pause_and_a_maintenance_begin_and_end(log_in):
    page = log_in("admin")
    press(page, "Pause recoveries")
    press(page, "Cancel")
    expect(main(page)).to_contain_text("The cloud is protected")
    press(page, "Pause recoveries")
    press(page, "Pause")
    expect(main(page)).to_contain_text("not fully protected")
    press(page, "Resume recoveries")
    press(page, "Resume")
    expect(main(page)).to_contain_text("The cloud is protected")

    page.goto("/availability/hosts/")
    photograph(page, "hosts")
    page.get_by_label("Begin maintenance of compute-4").click()
    expect(main(page).locator(".help-block:not(:empty)").last).to_be_visible()
    page.get_by_label("Reason").fill("<b>new disks</b>")
    page.get_by_label("this many hours").fill("2")
    press(page, "Begin maintenance")
    expect(page.locator("#maintenance")).to_contain_text("<b>new disks</b>")
    press(page, "End maintenance")
    press(page, "End maintenance")
    expect(page.locator("#maintenance")).to_have_count(0)

    page.goto("/availability/incidents/")
    expect(main(page).locator("tbody tr")).to_have_count(3)
    page.get_by_label("Host").fill("COMPUTE-2 ")
    press(page, "Filter")
    expect(main(page).locator("tbody th")).to_have_text([HELD])


def test_a_dead_api_or_horizon_is_told_and_the_page_comes_back(log_in, cloud):
    page = log_in("admin")
    verdict = page.get_by_role("heading", name="The cloud is protected")
    alert = main(page).get_by_role("alert")
    expect(verdict).to_be_visible()
    tab_to(page, HELD)
    processes.kill(availability.API)
    try:
        expect(alert).to_contain_text("The availability API is down")
        expect(verdict).to_be_hidden()
        photograph(page, "api-down")
    finally:
        availability.start_api(Admin(cloud))
    expect(verdict).to_be_visible()
    expect(page.get_by_role("link", name=HELD)).to_be_focused()

    page.context.set_offline(True)
    expect(alert).to_contain_text("Horizon does not answer")
    page.context.set_offline(False)
    expect(verdict).to_be_visible()
    page.context.clear_cookies()
    expect(alert).to_contain_text("Your session has ended")


def test_the_held_host_is_found_approved_and_watched(log_in, cloud):
    page = log_in("admin")
    expect(page.locator("#waiting")).to_contain_text("compute-2")
    photograph(page, "overview")
    press(page, HELD)
    expect(main(page)).to_contain_text("max_down_hosts")
    expect(page.locator("#witnesses")).to_contain_text("silent")
    expect(page.locator("#servers")).to_contain_text(SCRIPT)
    expect(page.locator("#servers")).to_contain_text("6*7")
    photograph(page, "held")

    press(page, "Confirm that it is off")
    expect(main(page)).to_contain_text("destroy their disks")
    page.get_by_label("Type the host's name").fill("compute-1")
    press(page, "Confirm that it is off")
    expect(page.get_by_text("That is not compute-2")).to_be_visible()
    photograph(page, "confirm-off")
    press(page, "Cancel")

    press(page, "Approve recovery")
    expect(main(page)).to_contain_text("may cut its power")
    [held] = availability.ask(Admin(cloud), "status")["waiting"]
    assert (held["approved_by"], held["confirmed_off_by"]) == (None, None)
    press(page, "Approve recovery")
    page.evaluate("window.neverReloaded = true")
    expect(main(page)).to_contain_text("compute-2: recovered")
    assert page.evaluate("window.neverReloaded")
    expect(main(page)).to_contain_text("Approved by admin")
    expect(page.locator("#servers tr", has_text=SCRIPT)).to_contain_text(
        "moved"
    )
    expect(page.locator("#timeline")).to_contain_text("6*7")
    photograph(page, "recovered")
    hosts = {s["OS-EXT-SRV-ATTR:host"] for s in Admin(cloud).servers()}
    assert hosts == {"compute-3", "compute-4"}
