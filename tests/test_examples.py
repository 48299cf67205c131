import runpy

import pytest


@pytest.mark.parametrize(
    ("script", "expected_output"),
    [
        ("classify_batch.py", "maps/sample.miscellany.json"),
        ("cross_validate.py", "cross-validation.html"),
        ("build_corpus.py", "poetry/volumes/sample.miscellany.txt"),
    ],
)
def test_example_script_writes_its_output(sample, tmp_path, monkeypatch, script, expected_output):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [script])
    runpy.run_path(str(sample.with_name(script)), run_name="__main__")
    assert (tmp_path / expected_output).stat().st_size > 100


def test_cross_validate_writes_html_report(run, sample, tmp_path):
    data = runpy.run_path(str(sample.with_name("cross_validate.py")))["split_sample"](tmp_path)
    report_path = tmp_path / "page.html"
    run("cross-validate", data, "--recipe=paper", "--folds=3", "--jobs=1", "--html", report_path)
    assert "Confusion matrices" in report_path.read_text()
