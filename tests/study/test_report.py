"""The report of each design, in its files, in LaTeX and in a browser; and MLflow's pages."""

import re
import shutil
import subprocess

import pandas as pd
import pytest
from matplotlib.figure import Figure

from study.report.figures.canvas import pages
from study.report.figures.drawing import draw_all
from study.report.figures.fonts import fonts_for
from study.report.findings import findings, warnings
from study.report.publish import publish
from study.report.tables import study_tables
from tests.study.helpers import command, start, toy, train_here

HOSTILE = ["<script>alert(1)</script>", r"50% of $x_1$ & \input{#} λ|~^", "=cmd|'/c calc'!A1", "[a] it's `b` *c*"]
DESIGNS = {
    "grid": {"grid": {"toy.x": [0, 1e-3, 0.01, 0.1], "toy.n": [1, 2]}},
    "large": {"grid": {"toy.x": [step / 20 for step in range(15)], "toy.n": [0, 1, 2, 3], "toy.sleep": [0, 1e-9]}},
    "sensitivity": {"params": {"toy.x": 0.2}, "sensitivity": {"toy.x": [0.3, 0.9], "toy.n": [0, 2, 4]}},
    "ablation": {
        "grid": {"toy.n": [1, 2]},
        "ablation": {name: {"toy.x": x} for name, x in zip(HOSTILE, [0.3, 0.9, 0.3001, 0.6])},
        "report": {"rows": "variant", "columns": "toy.n", "across": "toy.n", "spread": "std"},
    },
    "search": {
        "search": {
            "trials": 12,
            "space": ["toy.x", "toy.n"],
            "objectives": {"val_accuracy": "maximize", "size": "minimize"},
        }
    },
}
FIGURES = {
    "large": {"sensitivity-toy-x", "sensitivity-toy-n", "sensitivity-toy-sleep", "heat-map", "importance", "training"},
    "grid": {"sensitivity-toy-x", "sensitivity-toy-n", "heat-map", "importance", "differences", "training"},
    "sensitivity": {"sensitivity-toy-x", "sensitivity-toy-n", "differences", "training"},
    "ablation": {"sensitivity-toy-n", "importance", "differences", "training"},
    "search": {"search-history", "search-parameters", "pareto-front", "importance", "differences", "training"},
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports") / "results"
    (folder.parent / "faulty").touch()
    failing = {"params": {"toy.fail_at": 0.6, "toy.log": str(folder.parent / "log")}}
    found = {name: train_here(toy(name=name, **failing | keys), folder) for name, keys in DESIGNS.items()}
    for results in found.values():
        publish(results)
    return found


@pytest.fixture(scope="module")
def page():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with sync_api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1600, "height": 900})
        page.route(re.compile(r"https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        yield page


@pytest.mark.parametrize("design", DESIGNS)
def test_each_design_has_its_figures_and_a_page_that_stands_alone(design, reports, page):
    folder, requests = reports[design].folder, []
    for kind in ("png", "pdf"):
        assert {path.stem for path in folder.glob(f"figures/*.{kind}")} == FIGURES[design]
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "report.html").as_uri())
    assert len([url for url in requests if not url.startswith("data:")]) == 1
    assert page.locator("#finding p").first.inner_text() == findings(reports[design])[0]
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 300).length") == len(
        FIGURES[design]
    )
    assert page.locator("script").count() == 1
    if design == "ablation":
        assert page.locator("table").first.locator("td:first-child").all_inner_texts() == HOSTILE
        assert "the toy broke" in page.locator("#failures ~ details").first.inner_text()


def test_a_table_sorts_filters_and_downloads(reports, page):
    page.goto((reports["large"].folder / "report.html").as_uri())
    table = page.locator("#table-results")

    def column(number):
        return table.locator(f"tbody tr:visible td:nth-child({number})").all_inner_texts()

    table.get_by_role("button", name="Test accuracy").click()
    scores = column(5)
    means = [float(score.split()[0]) for score in scores[:-8]]
    assert len(scores) == 120 and means == sorted(means, reverse=True) and set(scores[-8:]) == {"1 of 3 failed"}
    table.get_by_role("searchbox").fill("x=0.1 n=2")
    assert (column(1), column(2)) == (["0.1"] * 2, ["2"] * 2) and "2 of 120 rows" in table.inner_text()
    for place, label, file in ((table, "LaTeX", "tables/results.tex"), (page, "PDF", "figures/sensitivity-toy-x.pdf")):
        with page.expect_download() as download:
            place.get_by_role("link", name=label).first.click()
        assert download.value.path().read_bytes() == (reports["large"].folder / file).read_bytes()


@pytest.mark.parametrize("width", [1280, 390])
def test_settings_and_verdicts_stay_in_view_and_the_page_fits_its_screen(width, reports, page):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto((reports["large"].folder / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 24, 29)"
    cells = page.locator("#table-best tbody tr:first-child td")
    if width < 1280:
        page.wait_for_function("() => getComputedStyle(document.querySelector('td')).position == 'sticky'")
        page.locator("#table-best .scroll").evaluate("box => box.scrollLeft = 9999")
    assert cells.first.bounding_box()["x"] >= 0 and cells.last.bounding_box()["x"] < width - 100
    page.set_viewport_size({"width": 1600, "height": 900})
    page.emulate_media(color_scheme="light")


def test_the_index_links_every_study_and_a_search_shows_how_to_use_its_winner(reports, page):
    page.goto((reports["search"].store.results / "index.html").as_uri())
    assert page.get_by_role("link").all_inner_texts() == sorted(DESIGNS)
    page.get_by_role("link", name="search").click()
    text = page.locator("body").text_content()
    assert "study run results/search/best.yaml\nstudy export search" in text and "toy.fault: raise" in text
    assert (reports["search"].folder / "best.yaml").read_text() in text


def test_an_index_of_ones_own_stays(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    publish(train_here(toy(), tmp_path))
    assert (tmp_path / "index.html").read_text() == "mine"


def test_figures_keep_to_possible_scores_and_leave_nothing_out(tmp_path, monkeypatch):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda figure, *a, **k: (figures.append(figure), save(figure, *a, **k)))
    names = [
        f"变体 {number}, whose name goes on and on, well past what one line of a legend holds" for number in range(9)
    ]
    variants = {name: {"backbone.lr": 0.01 * (1 + number)} for number, name in enumerate(names)}
    params = {"backbone": {"width": 8, "epochs": 3}}
    pictures = draw_all(train_here(toy(method="supervised", seeds=2, params=params, ablation=variants), tmp_path))
    limits = [axes.get_ylim() for figure in figures for axes in figure.axes if "(%)" in axes.get_ylabel()]
    assert limits and all(0 <= low < high <= 100 for low, high in limits)
    legend = next(legend for figure in figures for legend in figure.legends)
    assert {" ".join(text.get_text().split()) for text in legend.texts} < set(names)
    assert "Of 9 configurations, the reference and the best are shown" in pictures[-1].caption
    assert fonts_for("变体").has_every_letter or "变体".encode() in pictures[-1].svg
    assert [name for name, _ in pages("training", range(25), 12)] == ["training", "training-2", "training-3"]


def test_findings_name_the_best_the_effects_and_the_edges(reports):
    assert "the best on validation nodes is n=2" in findings(reports["sensitivity"])[0]
    assert any(sentence.startswith("x=0.9 is worse, by 35") for sentence in findings(reports["sensitivity"]))
    assert [warning[:42] for warning in warnings(reports["grid"])] == ["On demo the best toy.x, 0.1, lies at the e"]
    assert not warnings(reports["sensitivity"])


def test_a_papers_table_shape_with_failures_shown_and_not_averaged(reports):
    results = reports["ablation"]
    table, means = (
        study_tables(results)[0],
        results.cells.groupby(["variant", "toy.n"]).test_accuracy.mean()[HOSTILE[0]],
    )
    assert table.header == ["variant", "n=1", "n=2", "Mean", "Spread"]
    assert table.body[0][3:] == [f"{100 * means.mean():.1f}", f"{100 * means.std(ddof=0):.1f}"]
    assert table.body[3][1:] == ["1 of 3 failed", "1 of 3 failed", "–", "–"]
    assert results.summary.verdict.fillna("").tolist()[:4] == ["", "worse", "not resolved at 3 seeds", ""]


def test_names_stay_text_in_csv_and_markdown(reports):
    folder = reports["ablation"].folder
    for file in ("cells.csv", "summary.csv"):
        assert set(pd.read_csv(folder / file).variant) == {*HOSTILE[:2], f"'{HOSTILE[2]}", HOSTILE[3]}
    lines = (folder / "tables/test_accuracy.md").read_text().splitlines()[:6]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in lines} == {6} and "<script" not in "".join(lines)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(reports, tmp_path):
    tables = [path.read_text() for results in reports.values() for path in results.folder.glob("tables/*.tex")]
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,longtable}}\begin{{document}}{''.join(tables)}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0 and len(tables) > 11, done.stdout.decode(errors="replace")[-1500:]
    assert any("longtable" in table for table in tables) and b"Float too large" not in done.stdout


def test_an_earlier_revisions_report_goes_beside_the_current_one_and_stale_figures_go(tmp_path):
    for design in ("grid", "sensitivity"):
        results = train_here(toy(**DESIGNS[design]), tmp_path / "results")
        (results.folder / "figures").mkdir(exist_ok=True)
        (results.folder / "figures/mine.png").touch()
        publish(results)
    assert {path.stem for path in results.folder.glob("figures/*.png")} == FIGURES["sensitivity"] | {"mine"}
    assert "revisions/1/report.html" in command("report", "toy", "--revision", 1, cwd=tmp_path)
    assert (results.folder / "revisions/1/figures/heat-map.png").exists()


@pytest.mark.system
def test_the_ui_lands_on_the_runs_and_shows_the_report_after_a_move(reports, page, tmp_path):
    shutil.copytree(reports["grid"].store.results, tmp_path / "first")
    command("merge", "first", "--results", "second", cwd=tmp_path)
    (tmp_path / "second").rename(tmp_path / "results")
    process = start("ui", "grid", "--no-browser", cwd=tmp_path)
    try:
        address, hint = process.stdout.readline().split()[-1], process.stdout.readline()
        assert "ssh -N -L" in hint
        page.goto(address)
        page.get_by_text("x=0.1, n=2").first.wait_for()
        page.get_by_role("columnheader", name="val_accuracy").first.wait_for()
        page.reload()
        page.get_by_role("columnheader", name="val_accuracy").first.wait_for()
        page.locator(".ag-cell").get_by_role("link", name="grid", exact=True).first.click()
        page.get_by_text("the best on validation nodes").first.wait_for()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html").first.wait_for()
        page.go_back()
        page.go_back()
        page.get_by_role("columnheader", name="val_accuracy").first.wait_for()

        page.goto(address.partition("#")[0] + "#/experiments")
        page.get_by_role("link", name="sensitivity", exact=True).click()
        page.get_by_text("x=0.9").first.wait_for()
        page.get_by_role("columnheader", name="test_accuracy").first.wait_for()
    finally:
        process.terminate()
        process.communicate(timeout=30)
