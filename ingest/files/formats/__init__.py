"""One reader for each file format. Each turns a file into a `Table` of text cells."""
