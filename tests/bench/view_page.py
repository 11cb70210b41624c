"""How quickly the page is built, opens and answers in Chromium.

python tests/bench/view_page.py [NOTES]                 # a snapshot, against a first index
python tests/bench/view_page.py --live [SMALL LARGE]    # the live page; each is a number of notes, or a folder
"""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import corpus

from memkraft import MemKraft
from memkraft.view.page import render

sys.path.insert(0, str(corpus.ROOT / "tests/kit"))

# Milliseconds from an input event until its result has been painted.
_REACT = """async ([selector, value, event]) => {
  const [control, start] = [document.querySelector(selector), performance.now()];
  control.value = value;
  control.dispatchEvent(new Event(event));
  await new Promise((done) => setTimeout(done));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""


def browse(file, word):
    from playwright.sync_api import sync_playwright
    from view_browser import FLAGS, chromium_path

    steps = {
        "first search": ("[type=search]", word, "input"),
        "next search": ("[type=search]", word[:3], "input"),
        "5-hop focus": ("select", "5", "change"),
        "zoom": ("[aria-label='Zoom in']", "", "click"),
    }
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium_path(), args=FLAGS).new_page()
        print(f"open             {corpus.median_ms(lambda _: page.goto(file.as_uri()), 3):7.0f} ms")
        for name, step in steps.items():
            print(f"{name:<17}{page.evaluate(_REACT, step):7.0f} ms")


def snapshot(count):
    with tempfile.TemporaryDirectory() as scratch:
        folder, file = Path(scratch, "memory"), Path(scratch, "page.html")
        queries = corpus.make(folder, count)
        start = time.perf_counter()
        MemKraft(folder).search(queries[0])
        first = (time.perf_counter() - start) * 1000
        build = corpus.median_ms(lambda _: file.write_bytes(render(MemKraft(folder)).encode()), 3)
        print(f"{count:,} notes, a page of {file.stat().st_size / 1e6:.1f} MB")
        print(f"first index      {first:7.0f} ms")
        print(f"build the page   {build:7.0f} ms   {build / first:.2f}x a first index (target: at most 1x)")
        try:
            browse(file, queries[0].split()[0])
        except ImportError:
            print('For the times in a browser: pip install ".[test,browser]"')


@contextmanager
def served(wanted):
    """Yields the address of `memkraft view` on a folder, or on a new one of so many notes."""
    with tempfile.TemporaryDirectory() as scratch:
        if wanted.isdigit():
            corpus.make(scratch, int(wanted))
        folder = scratch if wanted.isdigit() else Path(wanted).absolute()
        command = [sys.executable, "-m", "memkraft", "--dir", folder, "view", "--no-open"]
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=corpus.ROOT, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = server.stdout.readline().strip()
                print(f"{wanted}: the server is ready after {time.perf_counter() - start:.1f} s")
                yield address
            finally:
                server.terminate()


# Milliseconds from the start of the navigation until the selector's element has been painted.
_SHOWN = """(selector) => new Promise((done) => {
  const painted = () => setTimeout(() => done(performance.now()));
  const look = () => (document.querySelector(selector) ? painted() : requestAnimationFrame(look));
  requestAnimationFrame(look);
})"""
_OPENED = {
    "open": ("", ".panel h2"),
    "open on Review": ("#review", "#panel-review h2"),
    "open on Recent": ("#recent", "#panel-recent h2"),
    "open on Projects": ("#project?project=bench", "#panel-project h2"),
}


def live(small="1000", large="100000"):
    from playwright.sync_api import sync_playwright
    from view_browser import FLAGS, chromium_path

    with ExitStack() as stack:
        addresses = [stack.enter_context(served(wanted)) for wanted in (small, large)]
        playwright = stack.enter_context(sync_playwright())
        page = playwright.chromium.launch(executable_path=chromium_path(), args=FLAGS).new_page()

        def opening(address, selector):
            page.goto("about:blank")
            page.goto(address, wait_until="commit")
            return page.evaluate(_SHOWN, selector)

        for name, (tab, selector) in _OPENED.items():
            # In turns, so that other work on the machine slows both alike.
            rounds = [[opening(address + tab, selector) for address in addresses] for _ in range(7)]
            few, many = map(statistics.median, zip(*rounds, strict=True))
            print(f"{name:<17}{few:6.0f} ms {many:6.0f} ms   {many / few:.2f}x (target: at most 2x)")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--live"]:
        live(*sys.argv[2:])
    else:
        snapshot(int(sys.argv[1]) if sys.argv[1:] else 10_000)
