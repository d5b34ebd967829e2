"""The pages in Chromium, by the keyboard. The tests tell one story, in order.

At first compute-1 is recovered, compute-2 is dead and held, compute-3 has lost
only its nova-compute, and compute-4 is well.
"""

import contextlib
import os
import re
import signal
import sqlite3

from playwright.sync_api import expect

from cloudmanager_avail.tests.helpers import CHECKOUT, wait_until
from tools.minicloud import availability, compute, processes
from tools.minicloud.admin import Admin
from tools.minicloud.places import IMAGE_ID

HELD = re.compile("compute-2, no")
SCRIPT = "<script>alert(1)</script>"
PERSIAN = "<b>\u0645\u06cc\u200c\u0631\u0648\u062f</b>"
COMMAND = re.compile(
    r"`|incident (approve|show)|host restore|cloudmanager-avail "
)
# Any text may hold a name from outside, and Nova allows 255 letters in a row.
WIDTH_WITH_LONG_NAMES = """main => {
    const ours = ".btn, .availability-word, thead, time, [data-name$=ince]";
    const walk = document.createTreeWalker(main, NodeFilter.SHOW_TEXT);
    const added = [];
    while (walk.nextNode()) {
        const text = walk.currentNode;
        if (text.data.trim() && !text.parentElement.closest(ours)) {
            added.push([text, new Text("n".repeat(255))]);
        }
    }
    added.forEach(([text, name]) => text.after(name));
    const width = document.documentElement.scrollWidth;
    added.forEach(([, name]) => name.remove());
    return width;
}"""


def main(page):
    return page.get_by_role("main")


def look(page, name):
    """At each width, nothing may need scrolling sideways."""
    assert not COMMAND.search(main(page).inner_text())
    for width, height in ((390, 800), (1366, 768)):
        page.set_viewport_size({"width": width, "height": height})
        path = CHECKOUT / f"build/screenshots/{name}-{width}.png"
        page.screenshot(path=path, full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert main(page).evaluate(WIDTH_WITH_LONG_NAMES) <= width


def tab_to(page, name):
    """Reach a control of ours with the keyboard alone."""
    focused = """() => {
        const control = document.querySelector("main :focus");
        return control?.ariaLabel || control?.labels?.[0]?.innerText
            || control?.innerText || control?.getAttribute("value");
    }"""
    for _ in range(150):
        page.keyboard.press("Tab")
        if re.search(name, (page.evaluate(focused) or "").strip()):
            return
    raise AssertionError(f"Tab never reaches {name}")


def press(page, name):
    """Return the next page as it came, since its messages soon fade."""
    tab_to(page, name)
    with page.expect_navigation() as navigation:
        page.keyboard.press("Enter")
    return navigation.value


def enter(page, label, text):
    tab_to(page, label)
    page.keyboard.insert_text(text)


def choose(page, label, text):
    tab_to(page, label)
    page.keyboard.type(text)


def order(page, button, **fields):
    """Wait for its button, answer the question, and give it."""
    name = f"^{button}$"
    expect(
        main(page).get_by_role("link", name=re.compile(name))
    ).to_be_visible()
    press(page, name)
    for label, text in fields.items():
        enter(page, label, text)
    look(page, f"ask-{button.lower().replace(' ', '-')}")
    return press(page, name)


def shows(page, text, part="main"):
    expect(page.locator(part)).to_contain_text(text)


def offers(page, *buttons):
    expect(main(page).locator(".availability-verdict .btn")).to_have_text(
        buttons
    )


def row(page, text):
    return main(page).locator("tbody tr", has_text=text)


def servers_on(admin, host):
    return [s for s in admin.servers() if s["OS-EXT-SRV-ATTR:host"] == host]


def restart_agents(admin, *hosts):
    """Each then reports the servers that its host has now."""
    for host in hosts:
        processes.kill(f"agent-{host}")
    availability.start_agents(admin, hosts)


@contextlib.contextmanager
def frozen(name):
    """A controller that froze in a transaction would lock every order out."""
    journal = sqlite3.connect(availability.JOURNAL, timeout=60)
    with contextlib.ExitStack() as thaw:
        with contextlib.closing(journal):
            journal.execute("BEGIN IMMEDIATE")
            for each in processes.running(name).family():
                os.kill(each.pid, signal.SIGSTOP)
                thaw.callback(os.kill, each.pid, signal.SIGCONT)
        yield


def test_a_reader_has_no_order_buttons_and_cannot_post_one(log_in, cloud):
    page = log_in("desk")
    shows(page, "3 servers are down")
    expect(main(page).locator(".btn")).to_have_count(0)
    press(page, HELD)
    shows(page, "max_down_hosts")
    expect(main(page).locator(".btn")).to_have_count(0)

    page.goto(f"{page.url}approve/")
    shows(page, "You may not give this order")
    expect(main(page).get_by_role("button")).to_have_count(0)
    main(page).locator("form").evaluate("form => form.submit()")
    shows(page, "The order was refused")
    [held] = availability.ask(Admin(cloud), "status")["waiting"]
    assert held["approved_by"] is None

    page.goto("/availability/hosts/")
    expect(main(page).locator("tbody tr")).to_have_count(4)
    expect(main(page).locator("tbody .btn")).to_have_count(0)
    press(page, "^compute-4$")
    shows(page, "web-1", "#servers")
    expect(main(page).locator(".btn")).to_have_count(0)


def test_a_member_sees_what_is_down_and_opts_a_server_out(log_in, cloud):
    page = log_in("demo", "/availability/outages/")
    links = page.locator("#sidebar a[href^='/availability']")
    expect(links).to_have_text(["Server Recovery", "Server Outages"])
    expect(row(page, "db-1")).to_contain_text("Down, and not being recovered")
    expect(row(page, "web-1")).to_contain_text("Recovered on another host")
    shows(page, "5 outages")
    assert "compute-" not in page.content()
    look(page, "member-outages")

    page.goto("/availability/servers/")
    expect(row(page, "db-1")).to_contain_text("Down")
    expect(row(page, "cache-1")).to_contain_text("Running")
    press(page, "Set priority of db-1")
    choose(page, "Priority", "0")
    look(page, "ask-set-priority")
    assert "compute-" not in page.content() + page.url
    press(page, "^Set priority$")
    expect(row(page, "db-1")).to_contain_text("0 (never)")
    expect(row(page, "db-1")).to_contain_text("Its priority is 0")
    assert "compute-" not in page.content()
    look(page, "member-servers")
    press(page, "Outages of db-1")
    expect(main(page).locator("tbody tr")).to_have_count(1)

    for path in ("", "servers/?host=compute-4", "outages/?incident=2"):
        assert "web-1" not in page.request.get(f"/availability/{path}").text()
    assert "compute-" not in page.request.get("/availability/").text()


def test_another_projects_reader_sees_only_its_own(log_in, cloud):
    admin = Admin(cloud)
    admin.new_user("guest", "reader", admin.new_project("other"))
    owner = Admin(cloud, project="other")
    [server] = compute.boot_servers(owner, "compute-4", 1, name="n" * 255)
    page = log_in("guest", "/availability/outages/")
    shows(page, "No server is known to have been down")
    page.goto("/availability/servers/")
    expect(main(page).locator("tbody tr")).to_have_count(1)
    expect(main(page).locator("tbody .btn")).to_have_count(0)
    look(page, "long-name")
    owner.nova("DELETE", f"/servers/{server}")


def test_the_picture_leads_to_a_host_and_its_remedy(log_in, cloud):
    page = log_in("admin")
    for text in ("Down: 1", "silent to Nova: 1", "Out of service: 1"):
        shows(page, text, "#map")
    look(page, "overview")
    processes.kill("agent-compute-4")
    press(page, "compute-4$")
    shows(page, "Its agent has stopped writing its record", "#conditions")
    shows(page, "Start its cloudmanager-avail-agent", "#conditions")
    shows(page, "Silent", "#witnesses")
    shows(page, "It reads on", "#devices")
    expect(row(page, "web-1")).to_contain_text("demo")
    look(page, "host-unprotected")
    restart_agents(Admin(cloud), "compute-4")
    shows(page, "Hears it", "#witnesses")


def test_lists_are_searched_and_paged_and_keep_their_place(log_in, cloud):
    page = log_in("admin", "/availability/hosts/")
    look(page, "hosts")
    size = {"name": "API_RESULT_PAGE_SIZE", "value": "3"}
    page.context.add_cookies([size | {"url": cloud.url("horizon")}])
    page.reload()
    shows(page, "1 to 3 of 4 hosts")
    press(page, "^Next")
    press(page, "Begin maintenance of compute-4")
    enter(page, "Reason", "x" * 600)
    press(page, "^Begin maintenance$")
    shows(page, "at most 255 characters")
    enter(page, "Reason", PERSIAN)
    enter(page, "this many hours", "2")
    press(page, "^Begin maintenance$")
    shows(page, "4 to 4 of 4 hosts")
    expect(row(page, "compute-4")).to_contain_text("In maintenance")
    look(page, "hosts-paged")
    press(page, "Prev")
    enter(page, "Name", "E-4")
    press(page, "Filter")
    shows(page, "1 host", "#total")
    press(page, "^compute-4$")
    shows(page, PERSIAN)
    look(page, "host-maintenance")
    order(page, "End maintenance")
    expect(main(page)).not_to_contain_text(PERSIAN)

    page.goto("/availability/incidents/")
    look(page, "incidents")
    choose(page, "State", "Held")
    press(page, "Filter")
    expect(main(page).locator("tbody a")).to_have_text([HELD])
    page.goto("/availability/outages/")
    enter(page, "Project", "Demo")
    choose(page, "State", "Over")
    press(page, "Filter")
    shows(page, "2 outages")
    expect(row(page, "web-2")).to_contain_text("demo")
    look(page, "outages")


def test_a_dead_api_or_horizon_is_told_and_the_page_comes_back(log_in, cloud):
    page = log_in("admin")
    verdict = page.get_by_role("heading", name="servers are down")
    alert = main(page).get_by_role("alert")
    expect(verdict).to_be_visible()
    tab_to(page, HELD)
    processes.kill(availability.API)
    try:
        expect(alert).to_contain_text("The availability API is down")
        expect(verdict).to_be_hidden()
        look(page, "api-down")
    finally:
        availability.start_api(Admin(cloud))
    expect(verdict).to_be_visible()
    expect(page.get_by_role("link", name=HELD)).to_be_focused()

    page.context.set_offline(True)
    expect(alert).to_contain_text("Horizon does not answer")
    page.context.clear_cookies()
    page.context.set_offline(False)
    expect(alert).to_contain_text("Your session has ended")


def test_a_repaired_host_is_returned_and_a_wait_has_an_end(log_in, cloud):
    admin, page = Admin(cloud), log_in("admin")
    order(page, "Pause recoveries")
    shows(page, "paused by admin.")
    press(page, "compute-1, no")
    offers(page, "Return to service", "Leave it out of service")
    look(page, "incident-recovered")
    order(page, "Return to service")
    shows(page, "It is switched on", "#restoration")
    shows(page, "Under way", "#restoration")
    look(page, "host-returning")
    compute.spawn_compute("compute-1")
    restart_agents(admin, "compute-1")
    shows(page, "compute-1 is back in service", "#restoration")
    assert admin.services()["compute-1"]["status"] == "enabled"

    page.goto("/availability/")
    order(page, "Resume recoveries")
    shows(page, "Nothing waits for a decision")
    press(page, HELD)
    shows(page, re.compile(r"It goes on by itself at \d{4}-"))
    look(page, "incident-settling")


def test_a_held_host_is_approved_with_no_leader_and_watched(log_in, cloud):
    admin, page = Admin(cloud), log_in("admin")
    press(page, HELD)
    shows(page, "Silent", "#witnesses")
    shows(page, SCRIPT, "#outages")
    shows(page, "6*7", "#outages")
    press(page, "Confirm that it is off")
    shows(page, "destroy their disks")
    enter(page, "Type the host's name", "compute-1")
    press(page, "Confirm that it is off")
    shows(page, "That is not compute-2")
    enter(page, "Type the host's name", "compute-2")
    answer = press(page, "Confirm that it is off")
    told = "stays held until its wait is over, or it is approved"
    assert told in answer.text()
    look(page, "incident-held")

    stale = page.context.new_page()
    stale.goto(f"{page.url}approve/")
    with frozen(availability.CONTROLLER):
        shows(page, "No controller leads")
        assert "as soon as one does" in order(page, "Approve recovery").text()
        look(page, "incident-no-leader")
        page.evaluate("window.neverReloaded = true")
    shows(page, "compute-2: recovered")
    assert page.evaluate("window.neverReloaded")
    shows(page, "Approved by admin.")
    shows(page, "Being evacuated", "#phases")
    shows(page, "Down, and excluded from recovery", "#outages")
    press(stale, "Approve recovery")
    shows(stale, "this order cannot help now")
    look(stale, "ask-too-late")

    [left] = servers_on(admin, "compute-2")
    path = f"/servers/{left['id']}/metadata"
    admin.nova("PUT", path, {"metadata": {}})
    order(page, "Retry")
    expect(page.locator("#outages")).not_to_contain_text("Down, and")
    shows(page, "compute-2: recovered")
    assert servers_on(admin, "compute-2") == []
    look(page, "incident")
    order(page, "Leave it out of service")
    offers(page, "Return to service")
    look(page, "incident-closed")


def test_a_host_is_drained_drilled_and_refilled(log_in, cloud):
    admin = Admin(cloud)
    compute.boot_servers(admin, "compute-4", 3)
    count = len(servers_on(admin, "compute-4"))
    page = log_in("admin", "/availability/hosts/show/compute-4/")
    # Or it might end before the order to stop it.
    with frozen("nova-scheduler"):
        order(page, "Drain")
        order(page, "Stop the migrations")
    look(page, "host-draining")
    shows(page, "Incomplete", "#drain")
    order(page, "Drain")
    shows(page, "Done", "#drain")
    assert servers_on(admin, "compute-4") == []
    look(page, "host-drained")

    restart_agents(admin, "compute-1", "compute-4")
    order(page, "Drill", image=IMAGE_ID, name="compute-4")
    shows(page, "canary", "#drill")
    look(page, "host-drilling")
    order(page, "Stop the drill")
    shows(page, "Failed", "#drill")
    wait_until(lambda: servers_on(admin, "compute-4") == [])

    shows(page, "Return to service", ".availability-verdict")
    press(page, "^Return to service$")
    tab_to(page, "live-migrate its servers back")
    page.keyboard.press("Space")
    press(page, "^Return to service$")
    shows(page, re.compile(r"Refill\W+Done"), "#drain")
    assert len(servers_on(admin, "compute-4")) == count
    look(page, "host-refilled")


def test_a_host_is_switched_and_recovered_by_order(log_in, cloud):
    page = log_in("admin", "/availability/hosts/show/compute-2/")
    look(page, "host-out-of-service")
    order(page, "Power on")
    assert "says that compute-2 is on" in order(page, "Read its power").text()
    order(page, "Power off", name="compute-2")
    assert "says that compute-2 is off" in order(page, "Read its power").text()

    # Its agent goes on writing, as if its device were another machine's.
    page.goto("/availability/hosts/show/compute-3/")
    order(page, "Power off and evacuate", name="compute-3")
    press(page, r"^Incident \d+$")
    shows(page, "compute-3: halted")
    offers(page, "Retry", "Give up")
    look(page, "incident-halted")
    order(page, "Give up")
    shows(page, "compute-3: closed")
