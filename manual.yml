# The manual: `nox -s docs`. mkdocs.yml is the look of evidence sites.
site_name: benchseal
docs_dir: docs
site_dir: out/manual
exclude_docs: "*.py"

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: black, accent: blue }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: black, accent: blue }

# With addresses that end in .html, the pages open from disk too.
use_directory_urls: false
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, { toc: { permalink: true } }]
validation: { omitted_files: warn, unrecognized_links: warn, anchors: warn }

nav:
  - Start: index.md
  - Recipes:
      - recipes/new-machine.md
      - recipes/quantisations.md
      - recipes/api.md
      - recipes/experiment.md
      - recipes/reproduce.md
      - recipes/review.md
      - recipes/other-harness.md
      - recipes/leaderboard.md
      - recipes/rlvr.md
      - recipes/ci.md
  - concepts.md
  - Reference:
      - reference/running.md
      - reference/models.md
      - reference/sandboxes.md
      - reference/seal.md
      - reference/verify.md
      - reference/replay.md
      - reference/review.md
      - reference/reproduce.md
      - reference/compare.md
      - reference/import.md
      - reference/site.md
      - reference/format.md
      - reference/commands.md
      - reference/settings.md
  - Runners:
      - runners/selfcheck.md
      - runners/polyglot.md
      - runners/mnist.md
      - runners/ipo.md
      - runners/rlvr.md
      - runners/course.md
      - runners/anchors.md
      - runners/own.md
  - figures.md
  - architecture.md
