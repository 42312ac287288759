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
  - Read a feed:
      - feeds.md
      - transports.md
      - mcp.md
      - parser.md
      - subscribe.md
  - Read a model's reply:
      - replies.md
      - conversations.md
      - agents.md
      - text-tools.md
      - errors.md
      - sdks.md
      - embedding.md
      - testing.md
  - Serve:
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
