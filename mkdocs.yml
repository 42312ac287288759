site_name: sse-core
theme: readthedocs
exclude_docs: "*.py"
validation:
  anchors: warn
  omitted_files: warn

nav:
  - README.md
  - Getting started:
      - start.md
      - tools.md
      - migrating.md
  - Guides to reading:
      - replies.md
      - conversations.md
      - agents.md
      - text-tools.md
      - errors.md
      - feeds.md
      - mcp.md
      - transports.md
      - sdks.md
      - embedding.md
  - Guides to serving:
      - serving.md
      - hub.md
      - live.md
      - chat.md
      - gateways.md
  - Reference:
      - events.md
      - calls.md
      - guarantees.md
      - providers.md
      - dialects.md
      - writing.md
      - parser.md
      - subscribe.md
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
