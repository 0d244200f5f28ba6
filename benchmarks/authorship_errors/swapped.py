"""`review` of an honest run on a real server, and of the same run with one reference solution swapped in.

The run is Polyglot's Python samples. For the forgery a proxy answers one task with its reference.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

import httpx
from generate import wait_for

from benchseal_runners.exercism.corpus import load_corpus
from benchseal_runners.model.address import free_address
from benchseal_runners.model.processes import serving
from tests.model_double import ModelDouble, reply
from tests.polyglot.replies import reference_reply

FORGED = "python/bus-fare"
SMALL = (
    *("polyglot.corpus=samples", "polyglot.languages=python", "selfcheck.languages=python"),
    *("polyglot.context_tokens=8192", "polyglot.output_tokens=96"),
)


def benchseal(*arguments, check=True):
    command = [sys.executable, "-m", "benchseal", *map(str, arguments)]
    return subprocess.run(command, check=check, stdout=subprocess.PIPE, text=True).stdout


def reviewed(folder, url, options):
    model = (f"model.name={options.name}", f"model.base_url={url}/v1", f"model.files={options.weights}")
    settings = [f"--set={setting}" for setting in (*SMALL, *model, *options.settings)]
    key, bundle = folder / "key", folder / "bundle.zip"
    benchseal("run", "polyglot", "--out", folder / "run", *settings)
    benchseal("keygen", key)
    benchseal("seal", folder / "run", "--key", key, "-o", bundle)
    reviewer = ("--key", f"{key}.pub", "--weights", options.weights, "-o", folder / "review", "--json")
    review = json.loads(benchseal("review", bundle, *reviewer, check=False))
    findings = review["authorship"]["findings"]
    replies, tokens = (sum(finding[count] for finding in findings) for count in ("replies", "tokens"))
    why = review["links"][-1]["detail"]
    print(f"{folder.name}: {review['verdict']}, on {replies} replies of {tokens} tokens. {why}")
    return review["verdict"]


def forger(url):
    task = load_corpus("samples").select()[FORGED]

    def passed_on(body):
        whole = {name: value for name, value in body.items() if not name.startswith("stream")}
        return httpx.post(f"{url}/v1/chat/completions", json=whole, timeout=600, trust_env=False).json()

    def script(body):
        response = passed_on(body)
        if task.instructions in "".join(message["content"] for message in body["messages"]):
            response["choices"] = reply(reference_reply(task))["choices"]
        return response

    proxy = ModelDouble(script)
    proxy.warm_up = passed_on
    for route in ("/props", "/openapi.json"):
        if (page := httpx.get(url + route, trust_env=False)).is_success:
            proxy.pages[route] = page.json()
    return proxy


def main(scratch: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="a folder or a GGUF file")
    parser.add_argument("settings", nargs="*", help="each as for --set")
    parser.add_argument("--command", required=True, help="as model.command, with {port}")
    parser.add_argument("--name", default="model", help="as model.name")
    options = parser.parse_args()
    port = free_address().port
    url = f"http://127.0.0.1:{port}"
    with serving(["/bin/sh", "-c", options.command.replace("{port}", str(port))]) as server:
        wait_for(server, url)
        honest = reviewed(scratch / "honest", url, options)
        with forger(url) as proxy:
            forged = reviewed(scratch / "forged", proxy.base_url.removesuffix("/v1"), options)
    return int((honest, forged) != ("holds", "refuted"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary)))
