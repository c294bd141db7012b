site_name: lightrec
theme: readthedocs
use_directory_urls: false # so that site/ can be read without a server

nav:
  - index.md
  - Recommending from your log:
      - Tutorial: tutorial.md
      - data.md
      - types.md
      - features.md
      - serving.md
      - server.md
      - update.md
      - shop.md
      - backtest.md
      - scale.md
      - failures.md
  - Trying an idea:
      - runs.md
      - models.md
      - negatives.md
      - plugins.md
      - deciding.md
      - lightning.md
      - wandb.md
      - switching.md
      - benchmarks.md
  - Reference:
      - reference.md
      - architecture.md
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
              - "!^(to_state|from_state|with_training|in_float16|hardness_counts|ensure_solved|calibrated|attach|feed|with_new_items|partners)$"
              - "!^(events|followed_by|hidden_for|logged_histories|parts_of_log|spell|with_order|known_before|of_graph|of_dataset|of_items|above|with_one_more|sample_rows|bipartite)$"
              - "!^(by_name|of_trainee|learn_to_rerank|over|reorders|recommender_settings|trainable|repeat|sketched|blocks|release|with_cold_users|of_old_items|read_by|given_tables)$"
            heading_level: 2
            merge_init_into_class: true
            show_root_heading: true
            show_source: false
