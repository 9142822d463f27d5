"""One module for each format. Each gives the names of the columns, and batches of their cells."""
