import re

from matplotlib.figure import Figure

from dam_ibp.report import page


def drawing(title):
    with page.plot_style():
        figure = Figure(figsize=(2, 2))
        figure.subplots().set(title=title, xticks=[0], yticks=[])
        return page.svg(figure)


def test_figures_are_repeatable_and_share_a_page_without_sharing_ids():
    first, second = drawing("one"), drawing("two")
    assert first.startswith("<svg")
    assert first == drawing("one")
    ids = [set(re.findall(r' id="([^"]+)"', markup)) for markup in (first, second)]
    assert not ids[0] & ids[1]
    assert set(re.findall(r'href="#([^"]+)"', first)) <= ids[0]


def test_text_in_a_figure_stays_text():
    assert "&lt;b&gt;$5_$ 日本" in drawing("<b>$5_$ 日本")
