"""The page of `ingot inspect --html`, as a browser shows it."""

import json

import pytest

from tests.support.browser import ARROW_DOWN, firefox
from tests.support.graph import Graph
from tests.support.perceptron import SPLIT_PERCEPTRON, perceptron


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("browser")) as opened:
        yield opened


def open_page(ingot, browser, bundle, *flags):
    page = ingot.new_path(".html")
    ingot.call("inspect", bundle, "--html", page, *flags)
    browser.open(page)
    # This part is drawn last, so any error in a script leaves it empty.
    assert browser.text("#shardings")
    assert browser.evaluate("performance.getEntriesByType('resource')") == []


def save(ingot, report):
    path = ingot.new_path(".json")
    path.write_text(json.dumps(report))
    return path


def profile(ingot, bundle, *flags):
    return ingot.report("bench", bundle, "--kernels", "--runs", 3, *flags)


def test_the_page_shows_the_graph_its_fusions_and_its_memory(ingot, browser):
    g = Graph()
    shared = g.Exp(g.input("x", ["batch", 64]), name="shared")
    left = g.Relu(g.MatMul(shared, g.weight(64, 64), name="left"), name="relu")
    right = g.CumSum(shared, 1, name="right")
    bundle = ingot.compile(g.model(y=g.MatMul(left, g.weight(64, 64), name="last"), z=right))
    open_page(ingot, browser, bundle, "--dim", "batch=16")

    rows = browser.texts(".step")
    assert len(rows) == 4
    assert "shared" in rows[0]
    assert "the result has several readers" in rows[0]
    assert any("left, relu" in row and "a kernel of its own" in row for row in rows)
    assert len(browser.texts("#graph path")) == 3
    assert "input x, 4 KiB" in browser.text("#details")
    assert "needs times" in browser.text("#roofline")

    peak = ingot.report("inspect", bundle, "--dim", "batch=16")["peak_live_bytes"]
    assert f"peaks at {peak // 1024} KiB" in browser.text("#memory .note")
    assert len(browser.texts("#memory rect")) == 4

    browser.type("#graph", ARROW_DOWN)
    assert browser.text("#details h3").startswith("Step 1:")
    browser.click("#details button")
    assert browser.text("#details h3") == "Step 0: loop"
    browser.click("#stops button")
    assert browser.text("#matches") == "2 of 4 steps"


def test_a_profile_adds_times_and_the_roofline(ingot, browser):
    bundle, unfused = ingot.compile(perceptron()), ingot.compile(perceptron(), "-O0")
    report = profile(ingot, bundle, "--dim", "batch=24", "--unfused", unfused)
    report["kernels"][1] |= {"median_ms": 5000, "p10_ms": 4000, "p90_ms": 7000}
    open_page(ingot, browser, bundle, "--profile", save(ingot, report))

    assert "batch=24" in browser.text("#summary")
    assert len(browser.texts("#roofline circle")) == len(browser.texts("#roofline .limit")) == 2
    assert "NaN" not in browser.evaluate("document.getElementById('roofline').innerHTML")
    browser.click("#slowest")
    browser.click(".step")
    details = browser.text("#details")
    assert all(text in details for text in ("down", "5 s (4 s to 7 s)", "Gain over", "limit"))


def test_the_page_shows_shardings_and_collectives(ingot, browser):
    bundle = ingot.compile(perceptron(), *SPLIT_PERCEPTRON)
    report = profile(ingot, bundle, "--dim", "batch=8")
    open_page(ingot, browser, bundle, "--profile", save(ingot, report))
    summary = ingot.report("inspect", bundle)
    cells = browser.texts("#shardings td")
    assert summary["layouts"]
    assert all(layout["layout"] in cells for layout in summary["layouts"])
    assert summary["collectives"][0]["cause"] in cells
    browser.click("#shardings button")
    assert "all_reduce" in browser.text("#details h3")


def test_names_are_text(ingot, browser):
    names = ["</script><b>bold</b>", "<!--<script>", "a &amp; \"b\" 'c' \\ {{facts}}", "名前\u2028"]
    g = Graph()
    value = g.input("<i>x</i>", ["<u>n</u>", 8])
    for name in names:
        value = g.Softmax(value, name=name)
    bundle = ingot.compile(g.model(**{"<s>y</s>": value}))
    open_page(ingot, browser, bundle.rename(ingot.folder / "<em>.ingot"))

    assert browser.text("h1") == "<em>.ingot"
    assert browser.texts(".step > :nth-child(3)") == names
    assert "<u>n</u>" in browser.text("#summary")
    assert "input <i>x</i>" in browser.text("#details")
    browser.click(".step:nth-child(4)")
    assert "output <s>y</s>" in browser.text("#details")
    assert browser.texts("b, i, u, s, em") == []


def test_controls_in_names_are_spelt_out(ingot, browser):
    g = Graph()
    model = g.model(y=g.Softmax(g.input("x", [2, 8]), name="a\x1bb\u202ec"))
    open_page(ingot, browser, ingot.compile(model))
    assert browser.texts(".step > :nth-child(3)") == [r"a\u001bb\u202ec"]


def test_five_thousand_nodes_are_searched_and_scrolled_without_drawing_all(ingot, browser):
    g = Graph()
    value = g.input("x", [2, 16])
    for layer in range(2500):
        value = g.Add(value, g.Softmax(value, name=f"softmax{layer}."), name=f"add{layer}.")
    bundle = ingot.compile(g.model(y=value), "-O0")
    open_page(ingot, browser, bundle, "--profile", save(ingot, profile(ingot, bundle)))
    assert browser.text("#matches") == "5000 of 5000 steps"
    assert len(browser.texts("#roofline circle")) == 5000

    browser.evaluate("""new Promise((done) => {
        const view = document.getElementById("graph");
        view.addEventListener("scroll", () => done());
        view.scrollTop = view.scrollHeight;
    })""")
    assert "add2499." in browser.texts(".step")[-1]
    assert len(browser.texts("#graph *")) < 500

    browser.type("#search", "softmax1234.")
    browser.click(".step")
    assert browser.text("#details h3") == "Step 2468: row"


def test_a_profile_that_does_not_fit_is_refused(ingot):
    bundle, page = ingot.compile(perceptron()), ingot.new_path(".html")
    report = profile(ingot, bundle)

    def refusal(bundle, path, *flags):
        result = ingot.call("inspect", bundle, "--html", page, "--profile", path, *flags, status=2)
        assert not page.exists()
        return result.stderr

    assert "another bundle" in refusal(ingot.compile(perceptron(), "-O0"), save(ingot, report))
    assert "leave out" in refusal(bundle, save(ingot, report), "--dim", "batch=2")
    assert "is no profile" in refusal(bundle, bundle)
    for change, complaint in [
        ({"kernels": None}, "is no profile"),
        ({"kernels": report["kernels"][:1]}, "does not time each"),
        ({"kernels": [1, "two"]}, "does not time each"),
        ({"dimensions": {"batch": "many"}}, "no whole number"),
    ]:
        assert complaint in refusal(bundle, save(ingot, report | change))
