"""CSV, TSV, XLSX and JSON files as records, read as the programs that save them show them."""
