"""One HTML page that shows what runs did, and opens with no network."""
