"""Go. The cache holds the standard library, compiled and vetted."""

from benchseal.protocols.shared.testbed import CPUS
from benchseal_runners.exercism.languages.language import CACHE, Language

LANGUAGE = Language(
    name="go",
    command="go test ./...",
    tools={"go": "go-nocgo"},
    seconds=1,
    build_files=("go.mod",),
    # Go would start threads for all of a large host's cores, whatever the sandbox's quota and process limit.
    variables={"GOPROXY": "off", "GOTOOLCHAIN": "local", "GOCACHE": "/tmp/go-build", "GOMAXPROCS": str(CPUS)},
    tuning={"GOFLAGS": f"-overlay={CACHE}/overlay.json"},
    # Go must be able to write to its cache, so each test gets links to the files of the shared one.
    setup=f"cp -rs {CACHE}/go-build /tmp/go-build",
)
