# The look of your evidence site. `benchseal site` reads this file; docs/reference/site.md lists the keys that it takes.
site_name: Benchmark evidence
# site_url: https://example.org/evidence/
# copyright: Your name

theme:
  name: material
  font: false
  # logo: logo.svg                  # site/logo.svg
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: black
      accent: blue
      toggle: { icon: material/weather-night, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: black
      accent: blue
      toggle: { icon: material/weather-sunny, name: Switch to light mode }

# extra_css: [extra.css]            # site/extra.css

extra:
  benchseal: true                   # use this file without --style

# Markdown pages in site/notes/ are published as commentary.
#
# Keep `docs_dir: site`. MkDocs empties its output folder, which is site/ by default, and site/ holds source.
# It refuses any output folder in or around its `docs_dir`, whatever `site_dir` or --site-dir says.
docs_dir: site
exclude_docs: /benchseal_site/
site_dir: out/mkdocs
