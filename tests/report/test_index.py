from partialpool.report.index import Summary, index_page


def test_the_index_links_each_report_with_its_verdict():
    good = Summary(passed=True, verdict="Verified", subject="", sentences=["<i>"], cautions=2)
    bad = Summary(passed=False, verdict="Failed", subject="", sentences=["No column."], cautions=0)
    _, *entries = index_page({"good": good, "bad": bad, "killed": None}).split("<article")
    expected = [
        ('href="good/report.html"', "Verified", "2 cautions", "&lt;i&gt;"),
        ('href="bad/report.html"', "Failed", "No column."),
        ("killed", "Did not finish"),
    ]
    for entry, texts in zip(entries, expected, strict=True):
        assert all(text in entry for text in texts)
    assert "href" not in entries[-1]
