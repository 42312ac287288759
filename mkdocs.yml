site_name: sse-core
theme: readthedocs
exclude_docs: "*.py"
validation:
  anchors: warn
  omitted_files: warn

nav:
  - README.md
  - Feeds:
      - parser.md
      - feeds.md
  - Replies:
      - events.md
      - agents.md
      - providers.md
      - dialects.md
      - sdks.md
      - errors.md
      - gateways.md
      - writing.md
  - Serving:
      - serving.md
      - hub.md
      - chat.md
  - Both:
      - transports.md
      - guarantees.md
      - tools.md
      - embedding.md
      - migrating.md
  - Reference:
      - api.md
      - benchmarks.md
      - architecture.md

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/spell_out_options.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
