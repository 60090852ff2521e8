"""`sarsalab grade`: turns a class's submissions into grades, feedback pages and a report."""
