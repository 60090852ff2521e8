"""The output of `sarsalab grade`: feedback pages, the class report and the manual grading page."""
