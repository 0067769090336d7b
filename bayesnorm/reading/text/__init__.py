"""How text divides into lines, rows and cells."""
