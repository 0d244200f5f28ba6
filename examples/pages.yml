# Copy this to .github/workflows/pages.yml in the repository that holds your collection, results/.
# The keys in results/keys decide who may publish and whose findings count, so review each change to them.
name: Publish evidence

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read
  pages: write
  id-token: write

concurrency: pages

jobs:
  publish:
    runs-on: ubuntu-latest
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "benchseal[site] @ ${BENCHSEAL_URL:?set this repository variable}"
        env:
          BENCHSEAL_URL: ${{ vars.BENCHSEAL_URL }}
      - run: benchseal site results --key results/keys -o out/site
      - uses: actions/upload-pages-artifact@v5
        with:
          path: out/site
      - id: deploy
        uses: actions/deploy-pages@v5
