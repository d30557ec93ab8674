"""Opens the status page once in headless Chromium, and watches it follow the proxy.

Usage: watch_page.py outage ADMIN POOL_ADDRESS SERVER_NAME SERVER_PID KEY_ON_THAT_SERVER PROXY_PID
       watch_page.py warm-up ADMIN PROXY_PID
       watch_page.py held-still ADMIN OTHER_PROXY_PID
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
    expect(browser, "#servers", rf"{server}.*\sup\s")
    expect(browser, "#tiles", r"Hit ratio\s+75.0%\s+Median latency\s+\d", hit_and_miss)
    expect(browser, "#by_requests", re.escape(HOT_KEY), hit_and_miss)
    browser.find_element("id", "key").send_keys(key)
    expect(browser, "#location", f"Lives on {server}")
    assert len(browser.find_elements("css selector", "#shares path")) == 3
    assert len(browser.find_elements("css selector", "#arcs path")) > 100

    os.kill(int(server_pid), signal.SIGKILL)
    expect(browser, "#events", rf"{server}\s+down\s*it (refused|closed) the connection")
    expect(browser, "#servers", rf"{server}.*\sdown")
    client.write(f"delete {key}\r\n")
    client.flush()
    expect(browser, "#servers", r"; \d+ debts? \(missed")
    expect(browser, "#location", f"Its home, {server}, is out. For now it goes to [bc]")
    assert browser.find_element("id", "up").text == "2 of 3"
    assert browser.title == "mcring" and not browser.find_elements("tag name", "img")
    assert browser.get_log("browser") == []

    os.kill(int(proxy_pid), signal.SIGTERM)
    expect(browser, "#readiness", "unreachable")
    assert browser.execute_script("return window.neverReloaded")


def warm_up(browser: Any, admin: str, proxy_pid: str) -> None:
    """A slow warm-up is under way, and the config file has a rate that will end it."""
    browser.get(f"http://{admin}/")
    expect(browser, "#warm-up:not([hidden])", r"(?i)Warming up\s+[1-9]")
    expect(browser, "#servers", "warming")
    assert 0 < browser.find_element("id", "progress").get_property("value") < 1
    os.kill(int(proxy_pid), signal.SIGHUP)
    expect(browser, "#warm-up[hidden]", "Warming up")
    assert browser.get_log("browser") == []


def held_still(browser: Any, admin: str, other_proxy_pid: str) -> None:
    browser.get(f"http://{admin}/")
    expect(browser, "#notes:not([hidden])", "1 other proxy uses these servers, so the ring is held still")
    os.kill(int(other_proxy_pid), signal.SIGTERM)
    expect(browser, "main:has(#notes[hidden])", "Servers")
    assert browser.get_log("browser") == []


SCENES: dict[str, Callable[..., None]] = {"outage": outage, "warm-up": warm_up, "held-still": held_still}

if __name__ == "__main__":
    with open_browser() as chromium:
        SCENES[sys.argv[1]](chromium, *sys.argv[2:])
