"""lanewise in a real Jupyter kernel, in a process of its own."""

import pickle

import numpy as np
import pytest

manager = pytest.importorskip("jupyter_client.manager")
pytest.importorskip("ipykernel")

KERNEL = "@lw.kernel\ndef fill(item, x):\n    x[item.get_id(0)] = value() + {}"
FUNCTION = "@lw.device_func\ndef value():\n    return {}"


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    """Runs a cell, and returns its output by MIME type."""
    folder = tmp_path_factory.mktemp("jupyter")
    with pytest.MonkeyPatch.context() as patch:
        for name in "IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR":
            patch.setenv(name, str(folder))
        kernel, client = manager.start_new_kernel(kernel_name="python3")

    def run(code):
        shown = {}

        def collect(message):
            content = message["content"]
            shown.update(content.get("data", {}))
            if "text" in content:
                shown["stream"] = shown.get("stream", "") + content["text"]
            if "traceback" in content:
                shown["error"] = "\n".join(content["traceback"])

        client.execute_interactive(code, output_hook=collect, timeout=120)
        return shown

    assert not run("import numpy as np, lanewise as lw\nx = np.zeros(2, int)")
    yield run
    client.stop_channels()
    kernel.shutdown_kernel(now=True)


@pytest.fixture(autouse=True)
def _first_definitions(cell):
    assert not cell(FUNCTION.format(1)) and not cell(KERNEL.format(10))


def test_redefining_a_function_or_a_kernel_takes_effect(cell):
    launch = "fill[2](x); x.tolist()"
    assert cell(launch) == {"text/plain": "[11, 11]"}
    cell(FUNCTION.format(2))
    assert cell(launch) == {"text/plain": "[12, 12]"}
    cell(KERNEL.format(20))
    assert cell(launch) == {"text/plain": "[22, 22]"}


def test_a_kernel_prints_into_its_cell(cell):
    shown = cell("@lw.kernel\ndef hello(item):\n    print('item', item.get_id(0))\nhello[1]()")
    assert shown == {"stream": "item 0\n"}


def test_an_error_quotes_the_cell(cell):
    assert "x[item.get_id(0)] = value() + 10" in cell("fill[3](x)")["error"]


@pytest.mark.parametrize(
    "code, word",
    [
        ("lw.devices()", "interp"),
        ("lw.get_device('cpu')", "cpu"),
        ("with lw.profile() as p:\n    fill[2](x)\np", "launch"),
        ("fill.explain(2, x)", "x[item.get_id(0)]"),
    ],
)
def test_results_display_as_text_and_as_html(cell, code, word):
    shown = cell(code)
    assert word in shown["text/plain"] and word in shown["text/html"]


def test_a_kernel_and_its_error_pickle_out_of_a_notebook(cell):
    cell("try:\n    fill[3](x)\nexcept IndexError as caught:\n    error = caught")
    shown = cell("import pickle; print(pickle.dumps((fill, error)).hex())")
    fill, error = pickle.loads(bytes.fromhex(shown["stream"]))

    x = np.zeros(2, int)
    fill[2](x)
    assert x.tolist() == [11, 11]
    assert error.work_item == (2,) and "value() + 10" in str(error)
