site_name: lightrec
theme: readthedocs
use_directory_urls: false # so that site/ can be read without a server

nav:
  - index.md
  - Tutorial: tutorial.md
  - data.md
  - features.md
  - runs.md
  - serving.md
  - server.md
  - shop.md
  - deciding.md
  - wandb.md
  - models.md
  - negatives.md
  - plugins.md
  - lightning.md
  - scale.md
  - failures.md
  - benchmarks.md
  - switching.md
  - architecture.md
  - reference.md
  - contributing.md

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: # what is left out is not public
              - "!^(_|on_)"
              - "!^(to_state|from_state|with_training|in_float16|dense_transposed|hardness_counts|ensure_solved)$"
              - "!^(events|from_events|hidden_for|logged_histories|parts_of_log|bind_model|spell|with_order|known_before|of_graph|of_dataset|of_items|reads_item_features|above|with_one_more|sample_rows|bipartite)$"
            heading_level: 2
            merge_init_into_class: true
            show_root_heading: true
            show_source: false
