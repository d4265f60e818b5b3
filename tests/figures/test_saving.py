import warnings
from xml.etree import ElementTree

import matplotlib.style
import pytest

from partialpool.figures import lettering
from partialpool.figures.saving import as_svg, save
from partialpool.figures.sheet import Chart, Name, Sheet, shortened
from partialpool.figures.style import SETTINGS

LABELS = ["$x^2$ costs $5", "<b>&amp;", "Больница", "東京病院", "مستشفى", "संस्थान"]


@pytest.fixture
def draw(tmp_path):
    """The text of a figure with these row labels: in the report, and in its PNG and PDF."""

    def run(labels):
        with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
            warnings.filterwarnings("error", category=UserWarning)  # as for a missing glyph
            of_page, sheet = Sheet(), Sheet()
            for own in (of_page, sheet):
                own.name_rows([Name(text, f"#{row}") for row, text in enumerate(labels, 1)])
            svg = as_svg(Chart("rows", "groups", "", "", of_page)).svg
            save(Chart("rows", "groups", "", "", sheet), tmp_path)
        texts = [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]
        return texts, [text.get_text() for text in sheet.axes[0].texts]

    return run


def test_labels_reach_the_report_as_text_and_the_files_with_no_missing_glyph(draw, tmp_path):
    in_report, in_files = draw(LABELS)
    assert set(LABELS) <= set(in_report)
    assert in_files[:3] == LABELS[:3]
    assert in_files[3] == (LABELS[3] if lettering.family_with("東") else "#4")
    assert in_files[4:] == ["#5", "#6"]
    assert (tmp_path / "rows.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "rows.pdf").read_bytes().startswith(b"%PDF")


def test_a_machine_with_no_fonts_still_gives_the_report_its_labels(draw, monkeypatch):
    monkeypatch.setattr(lettering, "_installed", list)
    monkeypatch.setattr(lettering, "family_with", lettering.family_with.__wrapped__)
    in_report, in_files = draw(["東京病院"])
    assert "東京病院" in in_report
    assert in_files == ["#1"]


def test_control_characters_do_not_break_the_image(draw):
    assert "a b c" in draw(["a\nb\x01c"])[0]


@pytest.mark.parametrize("room", [0.6, 1.35, 2.3])
@pytest.mark.parametrize(
    "pattern",
    [
        "University Hospitals of {} and the Surrounding Districts NHS Foundation Trust",
        "University Hospitals of the {0} Valley and the {1} Districts NHS Foundation Trust",
        "UniversityHospitalsOfTheRiver{}AndTheSurroundingDistrictsFoundationTrust",
    ],
)
def test_shortened_labels_stay_distinct(pattern, room):
    places = ["Avon", "Exe", "Tees", "Tyne", "Wye"]
    labels = sorted({pattern.format(first, second) for first in places for second in places})
    texts = shortened([Name(text, f"#{row}", labels) for row, text in enumerate(labels)], room)
    assert len(set(texts)) == len(labels)
    assert max(lettering.width(text, 8) for text in texts) <= room
    if pattern.count("{") == 1:  # even when it is the only one in its figure
        assert "Exe" in shortened([Name(pattern.format("Exe"), "#1", labels)], room)[0]


def test_a_long_label_keeps_both_ends():
    text = lettering.fitted("North " + "very " * 2000 + "ward 17", 2.0, 8)
    assert text.startswith("North") and text.endswith("ward 17")
    assert lettering.width(text, 8) <= 2.0
