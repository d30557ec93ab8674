"""Opens the status page once in headless Chromium, and watches it follow the proxy.

Usage: watch_page.py outage ADMIN POOL_ADDRESS SERVER_NAME SERVER_PID KEY_ON_THAT_SERVER PROXY_PID
       watch_page.py warm-up ADMIN PROXY_PID
       watch_page.py held-still ADMIN OTHER_PROXY_PID
       watch_page.py pools ADMIN POOL_ADDRESS CONFIG PROXY_PID
       watch_page.py cluster ADMIN OTHER_PROXY_PID
       watch_page.py figures ADMIN POOL_ADDRESS SERVER_PID...
"""
import os
import re
import shutil
import signal
import socket
import sys
import time
from typing import Any, Callable

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

PATIENCE = 20
HOT_KEY = "<img/src=x/onerror=document.title=2>"


def open_browser() -> Any:
    options: Any = webdriver.ChromeOptions()
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "no-proxy-server", "window-size=1280,800",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
        options.add_argument("--" + flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(service=Service(shutil.which("chromedriver") or "chromedriver"), options=options)


def expect(browser: Any, selector: str, pattern: str, meanwhile: Callable[[], None] = lambda: None) -> None:
    give_up = time.monotonic() + PATIENCE
    script = "return document.querySelector(arguments[0])?.innerText ?? ''"
    while not re.search(pattern, shown := browser.execute_script(script, selector)):
        assert time.monotonic() < give_up, f"{selector} shows {shown!r}, and never {pattern!r}"
        meanwhile()
        time.sleep(0.05)


def outage(browser: Any, admin: str, pool: str, name: str, server_pid: str, key: str, proxy_pid: str) -> None:
    host, port = pool.split(":")
    client = socket.create_connection((host, int(port))).makefile("rw", newline="")

    def hit_and_miss() -> None:
        client.write(f"set {HOT_KEY} 0 0 1 noreply\r\nx\r\nget {HOT_KEY} {HOT_KEY} {HOT_KEY} absent\r\n")
        client.flush()
        while client.readline() not in ("END\r\n", ""):
            pass

    server = re.escape(name)
    browser.get(f"http://{admin}/")
    browser.execute_script("window.neverReloaded = true")
    expect(browser, "#readiness", "^ready$")
    expect(browser, "#servers", rf"up\s+{server}")
    expect(browser, "#tiles", r"Hit ratio\s+75.0%\s+Median latency\s+\d", hit_and_miss)
    expect(browser, "#by_requests", re.escape(HOT_KEY), hit_and_miss)
    browser.find_element("id", "key").send_keys(key)
    expect(browser, "#location", f"Lives on {server}")
    assert len(browser.find_elements("css selector", "#shares path")) == 3
    assert len(browser.find_elements("css selector", "#arcs path")) > 100

    os.kill(int(server_pid), signal.SIGKILL)
    expect(browser, "#events", rf"down\s+{server}\s+it (refused|closed) the connection")
    expect(browser, "#servers", rf"Queue\s+down\s+{server}")
    client.write(f"delete {key}\r\n")
    client.flush()
    expect(browser, "#servers", r"; \d+ debts? \(missed")
    expect(browser, "#location", f"Its home, {server}, is out. For now it goes to [bc]")
    assert browser.find_element("id", "up").text == "2 of 3"
    assert browser.title == "mcring" and not browser.find_elements("tag name", "img")
    assert browser.get_log("browser") == []

    os.kill(int(proxy_pid), signal.SIGTERM)
    expect(browser, "#readiness", "unreachable")
    expect(browser, "#tiles", r"Requests / s\s+–")
    assert browser.execute_script("return window.neverReloaded")


def warm_up(browser: Any, admin: str, proxy_pid: str) -> None:
    """A slow warm-up is under way, and the config file has a timeout that will end it."""
    browser.get(f"http://{admin}/")
    expect(browser, "#warm-up:not([hidden])", r"(?i)Warming up\s+(?!0\.0%)\d")
    expect(browser, "#servers", r"warming\s+a \(.*\s+.*\s+being filled; joining\s(.|\s)*leaving\s+a\s")
    expect(browser, "#warm-up", "a is leaving")
    assert 0 < browser.find_element("id", "progress").get_property("value") < 1
    os.kill(int(proxy_pid), signal.SIGHUP)
    expect(browser, "#warm-up[hidden]", "Warming up")
    expect(browser, "#notes:not([hidden])", "ended early.*warm_up_timeout has passed")
    expect(browser, "#pools", "ended early")
    assert browser.get_log("browser") == []


def held_still(browser: Any, admin: str, other_proxy_pid: str) -> None:
    browser.get(f"http://{admin}/")
    expect(browser, "#notes:not([hidden])", "1 other proxy uses these servers, so the ring is held still")
    os.kill(int(other_proxy_pid), signal.SIGTERM)
    expect(browser, "main:has(#notes[hidden])", "Servers")
    assert browser.get_log("browser") == []


# Paints what is behind each piece of text onto a canvas, and returns the lowest ratio by WCAG's formula.
LOWEST_CONTRAST = """
const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
function luminance(colours) {
  for (canvas.fillStyle of colours)
    canvas.fillRect(0, 0, 1, 1);
  const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(byte => byte / 255)
    .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}
const behind = node => node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
return [...document.body.querySelectorAll("*")]
  .filter(node => node.offsetParent && [...node.childNodes].some(child => child.data?.trim()))
  .map(node => {
    const pair = [behind(node), [...behind(node), getComputedStyle(node).color]].map(luminance);
    return [(Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05), node.outerHTML];
  }).sort((a, b) => a[0] - b[0])[0];
"""


def check_contrast(browser: Any) -> None:
    for scheme in ("dark", "light"):
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        ratio, where = browser.execute_script(LOWEST_CONTRAST)
        assert ratio >= 4.5, f"{ratio} in {scheme}: {where}"


def check_phone(browser: Any) -> None:
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                            {"width": 375, "height": 667, "deviceScaleFactor": 1, "mobile": False})
    edge = "return Math.max(...[...document.querySelectorAll(arguments[0])]" \
           ".map(node => node.getBoundingClientRect()[arguments[1]]))"
    assert 0 < browser.execute_script(edge, "#pools .badge", "bottom") <= 667
    assert 0 < browser.execute_script(edge, ".badge, #servers .name", "right") <= 375
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 375


def pools(browser: Any, admin: str, pool: str, config: str, proxy_pid: str) -> None:
    """The pool "main" has a drained server and the shadow "trial", one of whose servers is dead."""
    host, port = pool.split(":")
    client = socket.create_connection((host, int(port))).makefile("rw", newline="")

    def hit_and_miss() -> None:
        client.write("set key 0 0 1 noreply\r\nx\r\nget key absent\r\n")
        client.flush()
        while client.readline() not in ("END\r\n", ""):
            pass

    browser.get(f"http://{admin}/")
    expect(browser, "#readiness", "^degraded$")
    expect(browser, "#pools",
           r"^trial\s+degraded\s+2 of 3 servers up, 1 down\s+main\s+healthy\s+1 of 2 .* 1 drained")
    expect(browser, "#events", r"drained\s+b\s")
    assert not browser.find_elements("css selector", "main .down")
    expect(browser, "#tiles", r"Hit ratio\s+–")
    assert not browser.find_elements("css selector", ".tile:nth-child(2) polyline")
    expect(browser, "#shadow", r"main\s+50.0%\s+\d.*\s+trial \(shadow\)\s+50.0%\s+\d", hit_and_miss)
    check_contrast(browser)

    shown = browser.execute_async_script("""
        addEventListener("hashchange", () => arguments[0](document.querySelector("main").innerText));
        location.hash = "trial";""")
    assert re.search(r"(?s)^trial.*Queue\s+down\s+memcached-1.*\sx9\s.*\sx10\s", shown), shown
    for wanted in (r"Queue\s+down\s+memcached-1", r"Queue\s+up\s+x10\s"):
        browser.find_element("xpath", "//button[.='Server']").click()
        expect(browser, "#servers", wanted)
    browser.find_element("id", "filter").send_keys("X9")
    expect(browser, "#servers", r"^[^x]*\sx9\s[^x]*$")

    browser.execute_script("location.hash = 'no%20such%'")
    expect(browser, "#trouble:not([hidden])", 'There is no pool "no%20such%"')
    assert not browser.find_element("id", "servers").is_displayed()
    browser.find_element("css selector", "#pools a").click()
    expect(browser, "#servers", "memcached-1")

    with open(config, "a") as file:
        file.write("broken: {timout: 1}\n")
    os.kill(int(proxy_pid), signal.SIGHUP)
    expect(browser, "#trouble", "timout")
    browser.execute_script("getSelection().selectAllChildren(document.querySelector('#trouble').lastChild)")
    selected = browser.execute_script("return String(getSelection())")
    about = re.escape(browser.find_element("id", "about").text)
    expect(browser, "#about", f"^(?!{about}$)")
    assert selected and browser.execute_script("return String(getSelection())") == selected
    check_contrast(browser)
    check_phone(browser)
    assert browser.get_log("browser") == []


def cluster(browser: Any, admin: str, other_proxy_pid: str) -> None:
    """The other proxy's config file has changed."""
    browser.get(f"http://{admin}/")
    expect(browser, "#cluster:not([hidden])",
           r"(?s)Epoch \d+, steady.*led by one.*live\s+<img>.*leader; this proxy")
    os.kill(int(other_proxy_pid), signal.SIGHUP)
    expect(browser, "#changes", r"Pending config \w{8}; behind: one\.\s+Waiting for more proxies")
    assert not browser.find_elements("tag name", "img") and browser.get_log("browser") == []


def figures(browser: Any, admin: str, pool: str, *server_pids: str) -> None:
    """The page agrees with a client's own count, before the servers are killed and after."""
    host, port = pool.split(":")
    client = socket.create_connection((host, int(port))).makefile("rw", newline="")
    keys, got = [f"<img>:{number}" for number in range(100)], {"hits": 0, "misses": 0}

    def read_all() -> int:
        client.write(f"get {' '.join(keys)}\r\n")
        client.flush()
        hits = sum(line.startswith("VALUE") for line in iter(client.readline, "END\r\n"))
        got["hits"] += hits
        got["misses"] += len(keys) - hits
        return hits

    def keep_reading() -> None:
        read_all()

    def compare(errors: str) -> int:
        hits = read_all()
        expect(browser, "#tiles", rf"Hit ratio\s+{hits}\.0%", keep_reading)
        expect(browser, "#groups", rf"<img>:\s+\S+\s+{hits}\.0%", keep_reading)
        expect(browser, "#totals", f"got {got['hits']:,} hits, {got['misses']:,} misses and {errors} error")
        return hits

    for key in keys[:50]:
        client.write(f"set {key} 0 0 1\r\nx\r\n")
        client.flush()
        assert client.readline() == "STORED\r\n"
    browser.get(f"http://{admin}/")
    assert compare("0") == 50
    for pid in server_pids:
        os.kill(int(pid), signal.SIGKILL)
    expect(browser, "#pools", f"{len(server_pids)} down")
    assert 0 < compare(r"[1-9][\d,]*") < 50
    assert not browser.find_elements("tag name", "img") and browser.get_log("browser") == []


SCENES: dict[str, Callable[..., None]] = {"outage": outage, "warm-up": warm_up, "held-still": held_still,
                                          "pools": pools, "cluster": cluster, "figures": figures}

if __name__ == "__main__":
    with open_browser() as chromium:
        SCENES[sys.argv[1]](chromium, *sys.argv[2:])
