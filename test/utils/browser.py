"""Opens HTML reports in Chromium."""

import os
import shutil
import xml.etree.ElementTree as ElementTree
from contextlib import contextmanager

from harness import run, saved
from playwright.sync_api import sync_playwright


def html(model, options="", name="venn-report"):
    done = run(model, "-o", os.devnull, f"--{name}=output=- format=html {options}")
    assert done.returncode == 0, done.stderr
    return done.stdout


def figures(text):
    """Each picture of a page, parsed as a file of its own would be."""
    return [ElementTree.fromstring(f"<svg{part.split('</svg>')[0]}</svg>") for part in text.split("<svg")[1:]]


@contextmanager
def chromium():
    path = shutil.which("chromium")
    assert path, "chromium is not on the PATH; ./dev test installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def opened(browser, text, **options):
    """The page on a laptop. It must ask for nothing else, and log nothing, as a breach of its policy would."""
    address = saved(text, "report.html").as_uri()
    requests, complaints = [], []
    page = browser.new_page(viewport={"width": 1280, "height": 800}, **options)
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.goto(address)
    yield page
    page.close()
    assert requests == [address] and not complaints, (requests, complaints)
