name: Publish

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency: pages

jobs:
  test:
    uses: ./.github/workflows/test.yml

  publish:
    needs: test
    permissions:
      contents: write
    runs-on: ubuntu-latest
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      TRANSFORMER_LAB_REPOSITORY: ${{ github.repository }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make book
      # A branch, not a Pages artifact: Colab opens only files in a repository.
      - name: Replace the gh-pages branch with the site
        run: |
          git switch --orphan site
          git --work-tree _build/html add --all --force
          git -c user.name="$GITHUB_ACTOR" \
            -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
            commit --quiet --message "Publish $GITHUB_SHA"
          git push --force origin site:gh-pages
