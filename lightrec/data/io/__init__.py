"""The one reader, for logs, histories, catalogues and lists of ids.

`open.open_tables` opens a table, `roles.find_column` finds a column by its role, `types.typed` types a column, and
`conditions.meets` applies a condition. `reading`, `history` and `lookups` put those steps together.
"""
