"""`cdg-parlai experiment`: a YAML file of rows, tasks and seeds, run to a table."""
