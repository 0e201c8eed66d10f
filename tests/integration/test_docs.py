import pytest

from tests.pages import PAGES, blocks, run_script

EXAMPLES = {page.name: block for page in PAGES for block in blocks(page, "sh") if "kafka://" in block}


@pytest.mark.parametrize("page", EXAMPLES)
def test_shell_examples_with_kafka(page, kafka, tmp_path):
    script = EXAMPLES[page].replace("kafka://localhost:9092/", f"kafka://{kafka}/{page}-")
    assert "assignment [default]" in run_script(script, tmp_path)
