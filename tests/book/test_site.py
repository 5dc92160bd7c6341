"""Every page of the built site, in headless Chromium."""

import re
import shutil
import subprocess
import sys
from functools import cache
from os import environ
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from helpers import one_in

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build/html"
PAGES = re.findall(r"(?:root|file): (\S+)", (ROOT / "_toc.yml").read_text())
DESKTOP, PHONE = {"width": 1366, "height": 800}, {"width": 375, "height": 800}

FAULTS = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const prose = document.querySelector("article").cloneNode(true);
  prose.querySelectorAll("pre, code, script, style, .math").forEach((each) => each.remove());
  const page = document.documentElement;
  const named = (x) => (x.getAttribute("alt") || x.getAttribute("aria-label") || "").length > 10;
  return [
    ...(page.scrollWidth > page.clientWidth ? [`it scrolls sideways: ${page.scrollWidth}`] : []),
    ...all(".math:not(:has(.katex)), .katex-error").map((x) => `unrendered: ${x.textContent}`),
    ...(prose.textContent.match(/\\$|\\\\[a-z]+\\{/g) || []).map((x) => `stray TeX: ${x}`),
    ...all("article img, article svg:not(.katex *, .copybtn *)")
      .filter((x) => !named(x) && !named(x.parentElement))
      .map((x) => `no alt text: ${x.outerHTML.slice(0, 80)}`),
    ...all("article img").filter((x) => !x.naturalWidth).map((x) => `no picture: ${x.alt}`),
  ];
}"""


@pytest.fixture(autouse=True)
def built():
    if not SITE.exists():
        pytest.skip("the site has not been built: run make book")


@cache
def ids_in(path):
    return set(re.findall(r'\bid="([^"]+)"', path.read_text(encoding="utf-8")))


def is_broken(link):
    url = urlparse(link)
    if url.scheme != "file":
        return url.scheme != "https"
    path = Path(unquote(url.path))
    return not path.is_file() or bool(url.fragment and unquote(url.fragment) not in ids_in(path))


def faults(browser, path, theme="light", screens=(DESKTOP,)):
    found = []
    with browser.new_context(color_scheme=theme, viewport=screens[0]) as visit:
        page = visit.new_page()
        page.route(re.compile("^https?:"), lambda route: route.abort())
        page.on("requestfailed", lambda request: found.append(f"it asks for {request.url}"))
        page.on("pageerror", lambda error: found.append(f"script error: {error.message}"))
        page.goto(path.as_uri())
        page.wait_for_function("!document.querySelector('.gl-explorer:not([data-state=ready])')")
        if (shown := page.evaluate("document.documentElement.dataset.theme")) != theme:
            found.append(f"it is {shown}")
        for screen in screens:
            page.set_viewport_size(screen)
            found += [f"{fault}, at width {screen['width']}" for fault in page.evaluate(FAULTS)]
        links = set(page.evaluate("[...document.links].map((each) => each.href)"))
        return found + [f"broken link: {x}" for x in links if is_broken(x)]


@pytest.mark.parametrize("name", PAGES)
def test_page(browser, name):
    assert faults(browser, SITE / f"{name}.html", "light", (DESKTOP, PHONE)) == []


@pytest.mark.parametrize("name", one_in(6, PAGES))
def test_page_in_the_dark(browser, name):
    assert faults(browser, SITE / f"{name}.html", "dark", (PHONE, DESKTOP)) == []


def test_each_kind_of_fault_is_noticed(browser, tmp_path):
    (page := tmp_path / "bad.html").write_text(
        '<html data-theme="light"><article><p style="width: 600px">$x$ <a href="#no">a</a></p>'
        '<span class="math">y</span><img src="https://example.invalid/a.png"></article>'
        "<script>nonsense()</script>"
    )
    said = " ".join(faults(browser, page, screens=(DESKTOP, PHONE)))
    for fault in ("asks for", "script", "sideways", "unrendered", "stray", "no alt", "broken"):
        assert fault in said


@pytest.mark.parametrize("name", [each for each in PAGES if (ROOT / f"{each}.ipynb").exists()])
def test_a_chapter_can_be_downloaded(name):
    assert f'_sources/{name}.ipynb"' in (SITE / f"{name}.html").read_text(encoding="utf-8")
    assert (SITE / f"_sources/{name}.ipynb").read_bytes() == (ROOT / f"{name}.ipynb").read_bytes()


def test_chapters_link_to_the_glossary():
    page = (SITE / "book/swizzle.html").read_text(encoding="utf-8")
    assert 'href="glossary.html#term-wavefront" title="One pass of shared memory' in page


@pytest.mark.parametrize("url", ["", "https://github.com/owner/name"])
def test_every_address_comes_from_the_one_setting(tmp_path, url):
    pytest.importorskip("jupyter_book")
    for folder in ("_ext", "_static"):
        shutil.copytree(ROOT / "book" / folder, tmp_path / "book" / folder)
    shutil.copytree(ROOT / "gemm_lessons/exercises", tmp_path / "gemm_lessons/exercises")
    for file in ("_config.yml", "book/setup.ipynb", "book/glossary.md"):
        shutil.copy(ROOT / file, tmp_path / file)
    toc = "format: jb-book\nroot: book/setup\nchapters:\n- file: book/glossary\n"
    (tmp_path / "_toc.yml").write_text(toc)
    build = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", "."]
    environment = environ | {"GEMM_LESSONS_REPOSITORY": url}
    subprocess.run(build, cwd=tmp_path, env=environment, check=True, capture_output=True)

    page = (tmp_path / "_build/html/book/setup.html").read_text(encoding="utf-8")
    colab = "https://colab.research.google.com/github/owner/name/blob/main/book/setup.ipynb"
    addresses = set(re.findall(r'href="(https://[^"?]*(?:github|colab)[^"?]*)', page))
    assert addresses == ({url, f"{url}/issues/new", colab} if url else set())
    assert f"git+{url or 'REPOSITORY'}" in page
