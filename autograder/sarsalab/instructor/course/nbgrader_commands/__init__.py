"""sarsalab's implementations of nbgrader's commands, for the assignments that it manages."""
