"""The write side: everything that turns a request or a file into stored claims."""
