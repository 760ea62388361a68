title: Transformer Lab
author: the Transformer Lab authors
copyright: ""
exclude_patterns: [".*", "**/.*", book/_ext, book/_static]

execute:
  execute_notebooks: "off" # the book shows saved outputs; `make test` runs them

parse:
  # No linkify: it would turn train.py into a web link.
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

html:
  favicon: book/_static/icon.svg
  extra_footer: Text and figures under CC BY 4.0; code under the MIT licence.

latex:
  use_jupyterbook_latex: false

repository:
  url: "" # given at build time: see book/contributing.md

sphinx:
  recursive_update: true
  extra_extensions:
    - sphinx-mathjax-offline
    - sphinx.ext.autodoc
  local_extensions:
    rendering: book/_ext
    publishing: book/_ext
    linking: book/_ext
    searching: book/_ext
    viewer: book/_ext
  config:
    include_patterns: ["book/**", "notebooks/*", "chapters/*/notes.md"]
    html_static_path: [book/_static]
    html_css_files: [course.css, print.css]
    html_js_files: [course.js, terms.js, search.js]
    html_copy_source: false
    html_use_index: false
    html_show_copyright: false
    myst_heading_anchors: 3
    nb_merge_streams: true
    html_theme_options:
      navbar_persistent: [] # or the phone's menu button is dead
      use_download_button: false
      use_fullscreen_button: false
      pygments_light_style: a11y-high-contrast-light
      pygments_dark_style: github-dark
