"""Headless Chromium and Firefox, used as a person would: by mouse and keyboard."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.ui import WebDriverWait

PROGRAMS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}
WINDOW = (1280, 720)
PATIENCE = 120  # seconds, as a first training compiles the kernels
_QUIET = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


def programs(name):
    """The browser and its driver; None for one that is not on the PATH."""
    browsers, driver = PROGRAMS[name]
    return next(filter(None, map(shutil.which, browsers)), None), shutil.which(driver)


@contextmanager
def browser(name, downloads):
    program, driver_program = programs(name)
    if name == "chromium":
        kind, options, service = webdriver.Chrome, webdriver.ChromeOptions(), webdriver.ChromeService(driver_program)
        for argument in [*_QUIET, *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)]:
            options.add_argument(argument)
        allowed = {"profile.default_content_setting_values.automatic_downloads": 1}
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads), **allowed})
    else:
        kind, options, service = webdriver.Firefox, webdriver.FirefoxOptions(), webdriver.FirefoxService(driver_program)
        options.add_argument("--headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
    options.binary_location = program
    with kind(options=options, service=service) as driver:
        driver.set_window_size(*WINDOW)
        frame = driver.execute_script("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        driver.set_window_size(*np.add(WINDOW, frame).tolist())
        yield Page(driver, downloads)


class Page:
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def js(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def until(self, condition):
        return WebDriverWait(self.driver, PATIENCE, 0.03).until(lambda _: condition())

    def settle(self):
        """Waits until the page has its pictures and answers. It must have met no script error."""
        self.until(lambda: self.js("!document.querySelector('[aria-busy=true]')"))
        assert not (crash := self.text("#crash")), crash

    def go(self, address):
        self.driver.get(address)
        self.settle()

    def reload(self):
        self.driver.refresh()
        self.settle()

    def texts(self, selector):
        return self.js("[...document.querySelectorAll(arguments[0])].map((one) => one.textContent)", selector)

    def text(self, selector):
        return self.texts(selector)[0]

    def find(self, selector, number=0):
        return self.driver.find_elements("css selector", selector)[number]

    def box(self, selector, number=0):
        """Its corner and its size."""
        script = "document.querySelectorAll(arguments[0])[arguments[1]].getBoundingClientRect().toJSON()"
        box = self.js(script, selector, number)
        return np.array([box["x"], box["y"]]), np.array([box["width"], box["height"]])

    def middle(self, selector, number=0):
        corner, size = self.box(selector, number)
        return corner + size / 2

    def landmark(self, index, pane=0):
        return self.middle(f".pane:nth-child({pane + 1}) [data-landmark='{index}']")

    def on_screen(self, pixel, size):
        """Where the browser shows that pixel's centre."""
        corner, extent = self.box(".pane canvas")
        return corner + (np.array(pixel) + 0.5) / size * extent

    def click(self, selector, number=0):
        self.find(selector, number).click()
        self.settle()

    def type(self, selector, text, number=0):
        self.find(selector, number).click()
        self.press("a", holding=[Keys.CONTROL])
        self.press(text or Keys.BACKSPACE)

    def press(self, *keys, holding=()):
        chain = ActionChains(self.driver, duration=0)
        for key in holding:
            chain.key_down(key)
        chain.send_keys(*keys)
        for key in holding:
            chain.key_up(key)
        chain.perform()
        self.settle()

    def mouse(self, *steps):
        """Each step is a place to move to, "down" or "up"."""
        actions = ActionBuilder(self.driver, duration=0)
        for step in steps:
            if isinstance(step, str):
                getattr(actions.pointer_action, f"pointer_{step}")()
            else:
                actions.pointer_action.move_to_location(*np.rint(step))
        actions.perform()
        self.settle()

    def tap(self, place):
        self.mouse(place, "down", "up")

    def drag(self, start, end):
        """By the nearest whole number of screen pixels."""
        start, shift = np.rint(start), np.rint(np.subtract(end, start))
        self.mouse(start, "down", start + np.array([9, 9]), start + shift, "up")

    def scroll(self, place, distance):
        origin = ScrollOrigin.from_viewport(*np.rint(place).astype(int).tolist())
        ActionChains(self.driver, duration=0).scroll_from_origin(origin, 0, distance).perform()
        self.settle()

    def in_new_tab(self, address):
        """Gives what goes back to this one."""
        handle = self.driver.current_window_handle
        self.driver.switch_to.new_window("tab")
        self.go(address)
        return lambda: self.driver.switch_to.window(handle)

    def warns_on_leaving(self):
        return self.js("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")

    def download(self, selector):
        for old in self.downloads.iterdir():
            old.unlink()
        self.click(selector)
        return self.until(lambda: next((file for file in self.downloads.glob("*.csv") if file.stat().st_size), None))


@pytest.fixture(scope="module", params=PROGRAMS)
def window(request, tmp_path_factory):
    if not all(programs(request.param)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{request.param} or its driver is not on the PATH.")
    with browser(request.param, tmp_path_factory.mktemp("downloads")) as page:
        yield page


@pytest.fixture
def page(window):
    """Leaves one tab, and nothing in the browser's storage."""
    yield window
    driver = window.driver
    for handle in driver.window_handles[1:]:
        driver.switch_to.window(handle)
        driver.close()
    driver.switch_to.window(driver.window_handles[0])
    window.js("localStorage.clear()")
