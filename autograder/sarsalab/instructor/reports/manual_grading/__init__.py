"""`marking.html`, the page on which an instructor grades written answers."""
