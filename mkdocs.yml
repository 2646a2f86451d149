# The manual as a site. `make docs` builds it.
site_name: optfleet
site_dir: build/site
use_directory_urls: false # so that the files open without a server
strict: true
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false # reads the source, so no RL library need be installed
            docstring_style: google
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Start:
      - Overview: README.md
      - tutorial.md
      - install.md
      - glossary.md
  - Basics:
      - environment.md
      - observations.md
      - programs.md
      - commands.md
      - log.md
  - Optimising:
      - code-size.md
      - search.md
      - runtime.md
      - finer-actions.md
  - Training:
      - python.md
      - rl-libraries.md
      - llm.md
      - offline.md
      - compilergym.md
      - c-library.md
  - Many hosts:
      - cluster.md
      - deploy.md
  - Inside:
      - results.md
      - architecture.md
      - step.md
      - exactness.md
      - CONTRIBUTING.md
      - CHANGELOG.md
  - Reference:
      - reference/commands.md
      - reference/outputs.md
      - reference/python-api.md
      - reference/python-options.md
      - reference/c-api.md
      - reference/observations.md
      - reference/programs.md
      - reference/runtime.md
      - reference/log.md
      - reference/offline.md
      - reference/adapters.md
      - reference/llm.md
      - reference/compilergym.md
      - reference/fleet.md
      - reference/deploy.md
      - reference/benchmarks.md
      - reference/protocol.md
