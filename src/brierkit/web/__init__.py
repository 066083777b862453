"""The local page and its JSON API. They parse a request, call the library and show a view."""
