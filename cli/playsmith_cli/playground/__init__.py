"""A web page for trying the server's models: a module per tab, which `page.py` lists."""
