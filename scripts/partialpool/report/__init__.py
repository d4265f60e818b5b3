"""The HTML pages: `page.write_report` and `index.write_index`."""
