"""What a reader does on the site: lands, searches, follows a term, copies code, reads a chart."""

import re

import pytest
from website import LAPTOP, PAGES, PHONE, ROOT, html_of, needs_site, settle, visit

import gemm_lessons as gl

pytestmark = needs_site
expect = pytest.importorskip("playwright.sync_api").expect


@pytest.mark.parametrize("screen", [LAPTOP, PHONE])
def test_the_first_screen_has_a_link_to_start_and_the_climb(browser, screen):
    with visit(browser, "index", screen) as page:
        expect(page.locator(".gl-bar").nth(9)).to_be_in_viewport()
        colours = page.locator(".gl-bar > div").evaluate_all(
            "(bars) => bars.map((bar) => bar.style.backgroundColor)"
        )
        assert len(set(colours)) == page.locator(".gl-group").count() >= 3
        start = page.get_by_role("link", name="Start reading")
        expect(start).to_be_in_viewport()
        start.click()
        expect(page.locator("article h1")).to_contain_text("The speed of light")


def test_each_kernel_of_the_ladder_leads_to_its_chapter_in_its_part():
    toc = (ROOT / "_toc.yml").read_text()
    ladder = html_of("results").partition('id="the-ladder"')[2].partition("</table>")[0]
    for group in ladder.split('class="gl-group"')[1:]:
        listed = toc.partition(re.search("Part [^<]*[^ <]", group)[0])[2].partition("caption")[0]
        for chapter, kernel in re.findall(r'<a href="([\w-]+)\.html">(\w+)<', group):
            assert f"book/{chapter}\n" in listed
            assert re.search(rf"\b{kernel}\.(cu|tl\.py)", html_of(chapter))
    assert len(re.findall(r'\.html">\w+</a></td>', ladder)) == 24


def test_a_search_leads_to_the_section_and_highlights_only_the_word(browser):
    with visit(browser, "index") as page:
        page.keyboard.press("Control+k")
        page.keyboard.type("split-K\n")
        expect(page.locator("#search-results")).to_contain_text("Search finished")
        for chapter in ("triton", "racing-cublas"):  # the second is opened after coming back
            page.locator(f'#search-results a[href$="{chapter}.html"]').click()
            settle(page)
            page.wait_for_function("scrollY > 1000")
            marks = page.locator("article span.highlighted")
            assert {each.lower() for each in marks.all_text_contents()} == {"split-k"}
            tops = marks.evaluate_all("(all) => all.map((x) => x.getBoundingClientRect().top)")
            assert any(0 < top < LAPTOP["height"] for top in tops)
            expect(page.locator(".gl-margin").first).to_have_css("text-align", "right")
            page.go_back()


@pytest.mark.parametrize(
    ("name", "word", "term"),
    [
        ("wgmma", "descriptor", "matrix-descriptor"),
        ("triton", "descriptor", None),
        ("shared-memory", "barrier", "barrier"),
        ("project", "barrier", "mbarrier"),
        ("wgmma", "swizzle", "swizzle"),
        ("rasterization", "swizzle", "threadblock-swizzle"),
        ("cp-async", "stage", "stage"),
        ("your-own-kernel", "stage", None),
    ],
)
def test_a_word_links_to_the_sense_that_its_page_means(name, word, term):
    links = re.findall(rf'#term-([\w-]+)"[^>]*>(?:\w+ )?{word}s?</a>', html_of(name), re.I)
    assert term in links if term else links == []


def test_each_term_leads_on_to_the_section_that_explains_it():
    entries = re.findall(r'<dt id="term-(.*?)".*?<dd>(.*?)</dd>', html_of("glossary"), re.DOTALL)
    assert len(entries) > 100
    without = [term for term, text in entries if "#" not in re.findall('href="(.*?)"', text)[-1]]
    assert without == ["compute-capability"]  # whose page has no sections


@pytest.mark.parametrize("width", [1200, 1499])
def test_a_laptop_shows_the_contents_beside_the_page(browser, width):
    with visit(browser, "layouts", {"width": width, "height": 800}) as page:
        expect(page.locator("#pst-page-toc-nav a").first).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_pictures_are_drawn_on_the_page_s_own_paper(browser, theme):
    """Even where the reader's choice of theme is not the system's."""
    with visit(browser, "naive", color_scheme={"light": "dark", "dark": "light"}[theme]) as page:
        page.evaluate(f"document.documentElement.dataset.theme = '{theme}'")
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        fills = page.locator(".gl-picture svg > rect:first-child").evaluate_all(
            "(all) => all.map((x) => getComputedStyle(x).fill)"
        )
        assert set(fills) == {paper}
        assert (paper == "rgb(255, 255, 255)") == (theme == "light")


def test_a_picture_that_a_phone_shrinks_can_be_enlarged(browser):
    with visit(browser, "naive", PHONE, has_touch=True) as page:
        picture = page.locator(".gl-picture svg").first
        assert picture.bounding_box()["width"] < PHONE["width"]
        page.get_by_role("button", name="Enlarge").first.tap()
        assert picture.bounding_box()["width"] == 680


def test_a_listing_and_a_trace_are_copied_with_their_lines_whole(browser):
    with visit(browser, "naive", permissions=["clipboard-read", "clipboard-write"]) as page:

        def copy(holder):
            page.locator(f"{holder} .copybtn").first.click()
            return page.evaluate("navigator.clipboard.readText()")

        source = gl.kernel("naive").file.text
        assert len(listing := copy(".gl-code")) > 300
        assert listing in source
        heading, *rows = (row.split("\t") for row in copy(".gl-scroll").splitlines())
        assert (heading[0], heading[-1]) == ("line", "source")
        assert [row[-1] for row in rows] == [
            source.splitlines()[int(x[0]) - 1].strip() for x in rows
        ]


def test_every_table_of_timings_has_the_same_scale_and_a_mark_at_its_baseline():
    tables = re.findall("<table>.*?</table>", "".join(map(html_of, PAGES)), re.DOTALL)
    timings = [each for each in tables if ">burst ratio" in each and "gl-bar" in each]
    assert len(timings) > 30
    for table in timings:
        assert set(re.findall("--mark: (.*?)%", table)) == {"66.7"}
        assert re.search(r'class="gl-axis".*?<span>\w', table)
        for ratio, width in re.findall(r">([\d.]+) \(.*?; width: (.*?)%", table):
            assert float(width) == pytest.approx(min(100, float(ratio) / 0.015), abs=0.2)
