"""Times every page, API route and command on a large workspace, and on one a tenth of its size."""
